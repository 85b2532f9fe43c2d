"""Writes `_core.pyi` beside the built `_core`, with the types that nanobind cannot state."""

import importlib
import re
import sys
from pathlib import Path

from nanobind.stubgen import StubGen

VARIADIC = {
    "*args": "typing.Any",
    "*bodies": "holdfast._types.Body | None",
    "*buffers": "holdfast._types.BufferLike",
    "*nodes": "Node",
    "*shape": "typing.SupportsIndex | tuple[typing.SupportsIndex, ...]",
    "**kwargs": "object",
}


def annotate(definition: re.Match[str]) -> str:
    return re.sub(r"\*+\w+", lambda name: f"{name[0]}: {VARIADIC[name[0]]}", definition[0])


def main(folder: str) -> None:
    sys.path.insert(0, folder)
    module = importlib.import_module("_core")
    generator = StubGen(module, include_private=True)
    generator.put(module)
    text = re.sub(r"(?m)^ *def .*$", annotate, generator.get())
    text = text.replace("os.PathLike", "os.PathLike[str]").replace(": slice", ": builtins.slice")
    imports = "import builtins\nimport typing\nimport typing_extensions\nimport holdfast._types\n"
    Path(folder, "_core.pyi").write_text(f"{imports}{text}\n__version__: str\n", "utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
