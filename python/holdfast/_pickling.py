"""A pickled graph is its saved file."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from holdfast._core import Graph


def reduce(graph: Graph) -> tuple[Callable[[bytes], Graph], tuple[bytes]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pickled.hfg")
        graph.save(path)
        return restore, (path.read_bytes(),)


def restore(saved: bytes) -> Graph:
    """Pickles name this function, so it must stay where it is."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pickled.hfg")
        path.write_bytes(saved)
        return Graph.open(path)
