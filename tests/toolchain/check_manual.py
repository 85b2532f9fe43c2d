"""The manual's code is compiled code, its links lead somewhere, and no public name is missing."""

import pathlib
import re
import sys


def squeezed(code):
    return re.sub(r"\s+", "", code)


def public_names(header):
    """Types, aliases, functions and fields that a header declares outside private sections."""
    text = re.sub(r"(?ms)^ (private|protected):.*?^};", "", header.read_text())
    # Buffer and Memory are in detail, but their members are public through aliases.
    members = re.findall(r"(?ms)^class (?:Buffer|Memory)\b.*?\n(.*?)^(?=\S)(?! public)", text)
    text = re.sub(r"(?ms)^namespace (?!holdfast )[\w:]+ {.*?^}(  // namespace \w+)?$", "", text)
    text = re.sub(r"//.*", "", text + "".join(members))
    names = re.findall(r"(?m)^(?:class|struct|enum class|using) (\w+)", text)
    names += re.findall(r"(?m)^(?:  )?(?!static_assert|return|requires)\S[^=(\n]* (\w+)\(", text)
    names += re.findall(r"(?m)^  (?!using)\S+ (\w+)(?:{}| = [^;]*);", text)
    return set(names) - {"noexcept", "cudaStream_t"}


def prose_of(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors_in(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def faults_in(root):
    compiled = [*root.glob("examples/*.cpp"), *root.glob("tests/toolchain/**/*.c*")]
    compiled += root.glob("tests/interop/*_test.c*")
    sources = [squeezed(path.read_text()) for path in compiled]
    pages = sorted(root.glob("docs/**/*.md"))
    for page in [*sorted(root.glob("*.md")), *pages]:
        for block in re.findall(r"(?s)```cpp\n(.*?)```", page.read_text()):
            if not any(squeezed(block) in source for source in sources):
                yield f"{page.name}: this code is in no compiled file:\n{block}"
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page)):
            linked = page.parent / target if target else page
            if not linked.exists() or (anchor and anchor not in anchors_in(linked)):
                yield f"{page.name}: {target}#{anchor} does not exist"
    for page in pages:
        if f"({page.relative_to(root)})" not in (root / "README.md").read_text():
            yield f"README.md does not list {page.name}"
    for source in [*root.glob("src/**/*.*"), *root.glob("include/**/*.hpp")]:
        for cited in re.findall(r"docs/[\w/-]+\.md", source.read_text()):
            if not (root / cited).exists():
                yield f"{source.name}: {cited} does not exist"

    reference = (root / "docs/reference/cpp.md").read_text()
    names = set().union(*map(public_names, root.glob("include/holdfast/*.hpp")))
    assert {"GraphBuilder", "while_loop", "poll_host_nodes", "borrow", "drain"} <= names
    for name in sorted(names):
        if not re.search(rf"`[^`\n]*\b{name}\b[^`\n]*`", reference):
            yield f"cpp.md does not mention {name}"

    tutorial = (root / "docs/tutorial.md").read_text()
    for example in sorted(root.glob("examples/*.cpp")):
        if len(example.read_text().splitlines()) >= 100:
            yield f"{example.name} has 100 lines or more"
        if example.name not in tutorial:
            yield f"tutorial.md does not mention {example.name}"


if __name__ == "__main__":
    sys.exit("\n".join(faults_in(pathlib.Path(sys.argv[1]))) or None)
