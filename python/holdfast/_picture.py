"""A graph in a notebook."""

import shutil
import subprocess


def bundle(dot: str) -> dict[str, str]:
    """Jupyter's forms of the graph with this DOT text."""
    program = shutil.which("dot")
    if program is None:
        return {"text/plain": f"// Install Graphviz to see this graph as a picture.\n{dot}"}
    svg = subprocess.run(
        [program, "-Tsvg"], input=dot, capture_output=True, check=True, encoding="utf-8"
    )
    return {"image/svg+xml": svg.stdout, "text/plain": dot}
