"""The manual's Python runs, and its reference has every public name."""

import contextlib
import re
import runpy
from pathlib import Path

import holdfast as hf
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [
    pytest.param(page, id=page.stem)
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
    if "```python" in page.read_text()
]


def script_of(page, folder):
    script = folder / f"{page.stem}_page.py"
    script.write_text("\n".join(re.findall(r"(?s)```python\n(.*?)```", page.read_text())))
    return script


def run(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    try:
        runpy.run_path(str(script_of(page, folder)))
    except ModuleNotFoundError as error:
        pytest.skip(f"{error.name} is not installed")


@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs_until_it_needs_a_gpu(page, tmp_path, monkeypatch):
    source = script_of(page, tmp_path).read_text()
    compile(source, page.name, "exec")
    assert all(hasattr(hf, name) for name in re.findall(r"\bhf\.(\w+)", source))
    if not re.search("import (cupy|torch)", source):
        with contextlib.suppress(hf.CudaError):
            run(page, tmp_path, monkeypatch)


@pytest.mark.gpu
@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs_to_its_end(page, tmp_path, monkeypatch):
    run(page, tmp_path, monkeypatch)


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/reference/python.md").read_text()
    mentioned = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", reference))))
    names = set(hf.__all__)
    for kind in (getattr(hf, name) for name in hf.__all__):
        if isinstance(kind, type) and kind not in (hf.Compiler, hf.Order):
            names |= {name for name in vars(kind) if not name.startswith("_")}
    assert names - mentioned == set()
