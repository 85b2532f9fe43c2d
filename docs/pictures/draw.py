"""Draws the chart of public programs from the table in benchmarks.md, and the picture of tiles."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).parent
GREEN, PALE, AMBER = "#4c8c4a", "#d5e8d4", "#f5c56b"


def save(name: str, width: int, height: int, parts: Iterator[str]) -> None:
    (HERE / name).write_text(
        f"<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' "
        "font-family='sans-serif' font-size='13'>\n"
        "<rect width='100%' height='100%' fill='white'/>\n" + "\n".join(parts) + "\n</svg>\n"
    )


def box(x: float, y: float, width: float, height: float, fill: str) -> str:
    return (
        f"<rect x='{x:.0f}' y='{y:.0f}' width='{width:.0f}' height='{height:.0f}' "
        f"fill='{fill}' stroke='#555' stroke-width='0.5'/>"
    )


def label(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f"<text x='{x:.0f}' y='{y:.0f}' text-anchor='{anchor}'>{text}</text>"


def ratios() -> list[tuple[float, str]]:
    page = (HERE.parent / "benchmarks.md").read_text()
    table = page[page.index("| Program, size |") :].split("\n\n")[0]
    cells = re.findall(r"\| ([a-z][^|]*) \| ([\d.]+) ", table)
    assert cells, "benchmarks.md has no table of programs"
    return sorted(((float(ratio), name) for name, ratio in cells), reverse=True)


def chart(rows: list[tuple[float, str]]) -> Iterator[str]:
    yield label(12, 22, "Speed-up over CUDA's replay of the same capture, on a logarithmic scale")
    for i, (ratio, name) in enumerate(rows):
        y, width = 38 + 20 * i, 150 * math.log(ratio)
        yield label(185, y + 12, name, "end")
        yield box(200 + min(width, 0), y, abs(width), 15, GREEN)
        yield label(206 + max(width, 0), y + 12, f"{ratio:g}")


def tiles() -> Iterator[str]:
    yield label(20, 24, "A stencil: each step computes one ring less")
    for ring, fill in enumerate(("white", "#eef6ee", PALE, "#a9cfa7", GREEN)):
        yield box(20 + 16 * ring, 40 + 16 * ring, 240 - 32 * ring, 240 - 32 * ring, fill)
        if ring < 4:
            yield label(140, 52 + 16 * ring, f"step {ring}" if ring else "loaded", "middle")
    yield label(140, 158, "step 4: the core,", "middle")
    yield label(140, 174, "which is stored", "middle")
    yield label(350, 24, "An elimination: a tile, and its pivots")
    yield box(350, 40, 240, 240, "white")
    yield box(350, 70, 240, 24, "#fdf3dc")
    yield box(380, 40, 24, 240, "#fdf3dc")
    for x, y, width, height in ((380, 70, 24, 24), (480, 70, 80, 24), (380, 170, 24, 80)):
        yield box(x, y, width, height, AMBER)
    yield box(480, 170, 80, 80, GREEN)
    yield label(520, 87, "pivot rows", "middle")
    yield label(520, 214, "the tile", "middle")
    yield label(408, 214, "pivot")
    yield label(408, 230, "columns")


if __name__ == "__main__":
    save("public.svg", 680, 50 + 20 * len(ratios()), chart(ratios()))
    save("tiles.svg", 620, 300, tiles())
