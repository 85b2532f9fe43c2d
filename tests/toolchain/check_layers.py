"""Includes point down the list of layers only, and the lower ones never touch CUDA."""

import pathlib
import re
import sys

LAYERS = """api import exec store lower lifetime cuda inspect check optimize
            record order ir compile code rewrite analysis kernel ptx core""".split()


def faults_in(root):
    for path in sorted((root / "src").rglob("*.[ch]pp")):
        rank = LAYERS.index(path.relative_to(root / "src").parts[0])
        text = path.read_text()
        for layer in re.findall(r'#include "(\w+)/', text):
            if LAYERS.index(layer) < rank:
                yield f"{path} includes {layer}/, which is above it"
        if rank > LAYERS.index("cuda"):
            for call in re.findall(r"\bcu(?:da)?[A-Z]\w+\(", text):
                yield f"{path} calls {call}), but is below cuda/"
    for path in sorted((root / "include").rglob("*.hpp")):
        if re.search(r'#include (<gsl|")', path.read_text()):
            yield f"{path} is public, but includes GSL or a private header"
        detail = r"(?ms)^namespace holdfast::detail {.*?holdfast::detail$"
        outside = re.sub(detail, "", path.read_text())
        for name in re.findall(r"(?m)^namespace ([\w:]+) {", outside):
            if not re.fullmatch(r"holdfast|(holdfast::)?detail(::\w+)?", name):
                yield f"{path} opens {name}, which `using namespace holdfast` would show"


if __name__ == "__main__":
    source = pathlib.Path(sys.argv[1])
    assert {p.parent.name for p in source.glob("src/*/*")} == set(LAYERS)
    sys.exit("\n".join(faults_in(source)) or None)
