"""Finds who has the memory that a framework's graph uses. A refusal is a `ValueError`."""

import bisect
import contextlib
import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

from holdfast import _compiled
from holdfast._calls import has_arrays, leaves, refuse_coroutine
from holdfast._capture import Recording, Site, bounds_of, is_plain


class Extent(NamedTuple):
    """Some memory, and the objects that keep it.

    A temporary was made and freed inside the capture. The rest of the pool that it came from may
    hold others. Stray memory is in use in another pool, by no object that can be found.
    """

    begin: int
    end: int
    kind: Literal["owned", "temporary", "pool", "stray", "free"]
    holders: tuple[Any, ...] = ()


def joined(extents: Iterable[Extent]) -> list[Extent]:
    """In order, with those that overlap as one. What is a temporary only in part is none."""
    result: list[Extent] = []
    for one in sorted((x for x in extents if x.end > x.begin), key=lambda x: x.begin):
        if not result or one.begin >= result[-1].end:
            result.append(one)
            continue
        last = result.pop()
        holders = {id(x): x for x in (*last.holders, *one.holders)}
        kind = last.kind if last.kind == one.kind else "owned"
        result.append(Extent(last.begin, max(last.end, one.end), kind, tuple(holders.values())))
    return result


def filled(extents: list[Extent], around: Iterable[Extent]) -> list[Extent]:
    """`extents`, which are in order, and the parts of `around` that they leave."""
    result, ends = list(extents), [x.end for x in extents]
    for outer in around:
        at = outer.begin
        for inner in extents[
            bisect.bisect_right(ends, at) : bisect.bisect_left(ends, outer.end) + 1
        ]:
            result.append(outer._replace(begin=at, end=min(inner.begin, outer.end)))
            at = max(at, inner.end)
        result.append(outer._replace(begin=at))
    return sorted((x for x in result if x.end > x.begin), key=lambda x: x.begin)


def _extent_of(item: Any) -> Extent | None:
    """Of all that a tensor or a CuPy array keeps, whatever its strides."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and type(item) in (torch.Tensor, torch.nn.Parameter) and item.layout == torch.strided:
        with contextlib.suppress(RuntimeError):  # it has no storage of its own
            return Extent(*bounds_of(item), "owned", (item,))
    if cupy and isinstance(item, cupy.ndarray | cupy.cuda.MemoryPointer):
        memory = getattr(item, "data", item).mem
        return Extent(memory.ptr, memory.ptr + memory.size, "owned", (item,))
    return None


def _live_memory(objects: list[Any]) -> list[Extent]:
    """One holder of each allocation that Python can reach."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    kinds = {*((torch.Tensor, torch.nn.Parameter) if torch else ())}
    found = [x for x in objects if type(x) in kinds and is_plain(torch, x)]
    if cupy:  # arrays come last, and so count: they have a stream to follow
        found += _compiled.instances(objects, cupy.cuda.MemoryPointer)
        found += _compiled.instances(objects, cupy.ndarray)
    return list({x[:2]: x for x in map(_extent_of, found) if x}.values())


class Survey:
    """What is known of the frameworks' memory and code while one graph is imported."""

    def __init__(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self._arguments, self._keywords = arguments, keywords
        inside = [x for x in keywords.values() if isinstance(x, list | tuple | dict)]
        arrays = [x for x in leaves([*arguments, *inside], set()) if has_arrays(x)]
        self.other_arrays = [x for x in arrays if not _extent_of(x)]
        self.held = [x for x in arrays if _extent_of(x)]  # whether or not the graph uses them
        self.drawing: Recording | None = None  # if it takes random numbers
        self._objects = gc.get_objects()
        # The function may drop an array that its work still reads.
        self._extents = [*_live_memory(self._objects), *filter(None, map(_extent_of, self.held))]
        self._pools: dict[Any, Any] = {}  # what keeps each of PyTorch's that is the graph's own
        self._made_by_torch: list[Extent] = []
        self._cupy_pool: list[Extent] = []

    def handle_of(self, graph: Any) -> int:
        """Takes the graphs of PyTorch, CuPy and cuda-python too."""
        if hasattr(graph, "raw_cuda_graph"):
            try:
                handle = graph.raw_cuda_graph()
            except RuntimeError as error:
                raise ValueError("make this graph with CUDAGraph(keep_graph=True)") from error
        else:
            handle = getattr(graph, "handle", getattr(graph, "graph", graph))
        if not hasattr(handle, "__int__") or isinstance(handle, float) or int(handle) <= 0:
            raise ValueError(f"expected a cudaGraph_t, or a graph that has one, got {graph!r}")
        torch = sys.modules.get("torch")
        for one in _compiled.instances(self._objects, torch.cuda.CUDAGraph) if torch else ():
            with contextlib.suppress(RuntimeError):  # it has not kept its graph
                if one.raw_cuda_graph() == int(handle):
                    self._pools[tuple(one.pool())] = one
        return int(handle)

    def record(
        self, function: Any, context: int, stream: int, take: Callable[[int], bool]
    ) -> str | None:
        """`stream` is capturing. Returns what is wrong, if anything."""

        def call(on: int) -> None:
            with _compiled.watching(self._objects, on, self.held), self._cupy_allocations() as seen:
                refuse_coroutine(function(*self._arguments, **self._keywords))
            made.extend(seen)

        made: list[Extent] = []
        recording = Recording(Site(context))
        recording.record(call, [], stream, take)
        self._objects = gc.get_objects()
        self._extents += filter(None, map(_extent_of, recording.take_tensors()))
        self._extents += _live_memory(self._objects)
        self._cupy_pool = [Extent(*x, "pool", (recording,)) for x in recording.cupy_memory]
        for one in made:
            if any(x.begin <= one.begin < x.end for x in self._cupy_pool):
                self._extents.append(one._replace(holders=(recording,)))
        if recording.torch_pool:
            self._pools[tuple(recording.torch_pool)] = recording
            self._made_by_torch = [Extent(*x, "temporary", (recording,)) for x in recording.made]
        self.drawing = recording if recording.draws else None
        return recording.problem

    def extents(self) -> list[Extent]:
        """In order. None overlaps another."""
        own, others = self._torch_blocks()
        made = [x for x in self._made_by_torch if any(y.begin <= x.begin < y.end for y in own)]
        alive = [x for x in own if x.kind == "owned"]
        around = [*(x._replace(kind="pool") for x in own), *self._cupy_pool, *others]
        return filled(joined([*self._extents, *made, *alive]), around)

    def code_of(self, function: int, symbol: str) -> _compiled.Code | None:
        return _compiled.find(self._objects, function, symbol)

    def _torch_blocks(self) -> tuple[list[Extent], list[Extent]]:
        """Of the graph's own pools, and of the others."""
        own: list[Extent] = []
        others: list[Extent] = []
        torch = sys.modules.get("torch")
        is_native = (
            torch and torch.cuda.is_initialized() and torch.cuda.get_allocator_backend() == "native"
        )
        for segment in torch.cuda.memory_snapshot() if torch and is_native else ():
            keeper, at = self._pools.get(tuple(segment["segment_pool_id"])), segment["address"]
            for block in segment["blocks"]:
                is_free, end = block["state"] == "inactive", at + block["size"]
                if keeper:
                    own.append(Extent(at, end, "pool" if is_free else "owned", (keeper,)))
                else:
                    others.append(Extent(at, end, "free" if is_free else "stray"))
                at = end
        return own, others

    @contextlib.contextmanager
    def _cupy_allocations(self) -> Iterator[list[Extent]]:
        """Each is a temporary once it is freed."""
        seen: list[Extent] = []
        if not (cupy := sys.modules.get("cupy")):
            yield seen
            return
        alive: dict[int, int] = {}

        class Hook(cupy.cuda.MemoryHook):  # type: ignore[name-defined, misc]
            name = "holdfast"

            def malloc_postprocess(self, *, mem_ptr: int, mem_size: int, **_: Any) -> None:
                alive[mem_ptr] = len(seen)
                seen.append(Extent(mem_ptr, mem_ptr + mem_size, "owned"))

            def free_postprocess(self, *, mem_ptr: int, **_: Any) -> None:
                if (number := alive.pop(mem_ptr, None)) is not None:
                    seen[number] = seen[number]._replace(kind="temporary")

        with Hook():
            yield seen
