"""Runs a capture node's function so that PyTorch and CuPy record as for their own graphs."""

import collections
import contextlib
import sys
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from holdfast._core import Stream
from holdfast._frameworks import Lent, lend

# PyTorch keeps a cuBLAS workspace for each stream for good, so streams are used again.
_spare_streams: dict[int, list[Stream]] = collections.defaultdict(list)
# PyTorch's allocators still refer to a graph whose capture could not be ended.
_broken_graphs: list[Any] = []


class Site:
    """Where one exec's captures are recorded. Execs that run at once must not share a workspace."""

    def __init__(self, context: int) -> None:
        self._spares = _spare_streams[context]
        self._stream: Stream | None = None

    @property
    def stream(self) -> int:
        if self._stream is None:
            self._stream = self._spares.pop() if self._spares else Stream()
        return self._stream.handle

    def __del__(self) -> None:
        if self._stream is not None:
            self._spares.append(self._stream)


class _Handle:
    def __init__(self, stream: int) -> None:
        self._stream = stream

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._stream


class Recording:
    """Owns the temporaries of one call, and the storage of the other tensors that it touched."""

    def __init__(self, site: Site) -> None:
        self.problem: str | None = None
        self.draws = False  # from PyTorch's generator
        self._site = site
        self._kept: list[Any] = []
        self._touched: dict[int, Any] = {}

    def record(
        self, function: Any, arguments: list[Any], stream: int, take: Callable[[int], bool]
    ) -> Any:
        """`stream` is capturing. `take` moves a graph's nodes to it, if CUDA can nest them."""
        absent = [name for name in ("torch", "cupy") if name not in sys.modules]

        def call(on: int) -> Any:
            with self._cupy_on(on):
                return function(on, *arguments)

        torch = sys.modules.get("torch")
        if torch and torch.cuda.is_available():
            result = self._record_with(torch, call, stream, take)
        else:
            result = call(stream)
        for name in filter(sys.modules.__contains__, absent):
            self.problem = f"this function imported {name}, too late to record it; import it first"
        return result

    def take_loans(self) -> list[tuple[Lent, Any]]:
        """Each with a weak reference to its tensor, so that no cycle can pass through here."""
        touched, self._touched = self._touched.values(), {}
        loans = [(lent, weakref.ref(x)) for x in touched if (lent := lend(x))]
        self._kept += [(lent.anchor, reference) for lent, reference in loans]
        return loans

    def draw(self, stream: int) -> None:
        """Takes the next replay's random numbers from the default generator."""
        cuda = sys.modules["torch"].cuda
        self._generator.manual_seed(self._default.initial_seed())
        self._generator.set_offset(self._default.get_offset())
        with cuda.stream(cuda.ExternalStream(stream) if stream > 1 else cuda.default_stream()):
            self._graph.replay()
        self._default.set_offset(self._generator.get_offset())

    def _record_with(
        self, torch: Any, call: Callable[[int], Any], stream: int, take: Callable[[int], bool]
    ) -> Any:
        """PyTorch must begin the capture itself, for its pools and its generator.

        Its graph is then emptied into ours, so that replaying it only advances the generator.
        """
        cuda = torch.cuda
        cuda.init()
        side, pool = cuda.ExternalStream(self._site.stream), cuda.graph_pool_handle()
        self._default = cuda.default_generators[cuda.current_device()]
        self._graph = cuda.CUDAGraph(keep_graph=True)
        with cuda.stream(side):
            with self._own_generator(), self._capturing(torch, pool), self._watching(torch):
                result = call(side.cuda_stream)
            if take(self._graph.raw_cuda_graph()):
                offset = self._generator.get_offset()
                self._graph.replay()
                self.draws = self._generator.get_offset() != offset
                side.synchronize()
                return result

        with cuda.stream(cuda.ExternalStream(stream)), self._watching(torch):
            torch._C._cuda_beginAllocateCurrentStreamToPool(side.device_index, pool)
            try:
                return call(stream)
            finally:
                _leave_pool(torch, pool)

    @contextlib.contextmanager
    def _own_generator(self) -> Iterator[None]:
        """Graphs of one generator state share its offset, so two in a launch would draw alike."""
        original, self._generator = self._default.graphsafe_get_state(), self._default.clone_state()
        self._default.graphsafe_set_state(self._generator)
        try:
            yield
        finally:
            self._default.graphsafe_set_state(original)

    @contextlib.contextmanager
    def _capturing(self, torch: Any, pool: Any) -> Iterator[None]:
        with torch.inference_mode(False):  # the generator's tensors are written at each replay
            self._graph.capture_begin(pool, capture_error_mode="relaxed")
        try:
            yield
        finally:
            try:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "The CUDA Graph is empty")
                    self._graph.capture_end()
            except RuntimeError as error:
                _broken_graphs.append(self._graph)
                _leave_pool(torch, pool)
                if error.__context__ is None:  # else the function's own error says more
                    raise

    def _watching(self, torch: Any) -> Any:
        """Notes the tensors that operators take and did not make, such as a model's weights."""
        made: set[int] = set()
        touched, leaves = self._touched, torch.utils._pytree.tree_leaves

        def plain(values: Any) -> Iterator[tuple[Any, int]]:
            for x in leaves(values):
                is_plain = type(x) in (torch.Tensor, torch.nn.Parameter)
                if is_plain and x.layout == torch.strided and x.device.type in ("cuda", "cpu"):
                    yield x, x.untyped_storage()._cdata

        class Watch(torch.utils._python_dispatch.TorchDispatchMode):  # type: ignore[misc]
            supports_higher_order_operators = True

            @classmethod
            def ignore_compile_internals(cls) -> bool:
                return True

            @classmethod
            def _should_skip_dynamo(cls) -> bool:
                return "torch._dynamo" in sys.modules

            def __torch_dispatch__(self, call: Any, _: Any, args: Any, kwargs: Any = None) -> Any:
                taken = {storage: x for x, storage in plain((args, kwargs))}
                for storage, x in taken.items():
                    if storage not in made:
                        touched.setdefault(storage, x)
                result = call(*args, **(kwargs or {}))
                made.update(storage for _, storage in plain(result) if storage not in taken)
                return result

        return Watch()

    @contextlib.contextmanager
    def _cupy_on(self, stream: int) -> Iterator[None]:
        if not (cupy := sys.modules.get("cupy")):
            yield
            return
        cuda, kept = cupy.cuda, self._kept

        def allocate(size: int) -> Any:  # a pool frees what it does not use when memory runs out
            kept.append(cuda.Memory(size))
            return cuda.MemoryPointer(kept[-1], 0)

        if hasattr(cuda.Stream, "from_external"):
            current = cuda.Stream.from_external(_Handle(stream))
        else:
            current = cuda.ExternalStream(stream)
        with current, cuda.using_allocator(cuda.MemoryPool(allocate).malloc):
            yield


def _leave_pool(torch: Any, pool: Any) -> None:
    torch._C._cuda_endAllocateToPool(torch.cuda.current_device(), pool)
    torch._C._cuda_releasePool(torch.cuda.current_device(), pool)
