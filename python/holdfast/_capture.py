"""Runs a capture node's function so that PyTorch and CuPy record as for their own graphs."""

import collections
import contextlib
import inspect
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from holdfast._calls import leaves
from holdfast._core import Stream
from holdfast._frameworks import Lent, lend

# PyTorch keeps a cuBLAS workspace for each stream for good, so streams are used again.
_spare_streams: dict[int, list[Stream]] = collections.defaultdict(list)
# PyTorch's allocators still refer to a graph whose capture could not be ended.
_broken_graphs: list[Any] = []
_drawing = threading.Lock()


class _Bench:
    """A stream and a pool of PyTorch's. They serve one recording at a time, and then the next."""

    has_left_memory = False

    def __init__(self, cuda: Any, context: int) -> None:
        self._spares = _spare_streams[context]
        self._stream = self._spares.pop() if self._spares else Stream()
        self.stream, self.pool = cuda.ExternalStream(self._stream.handle), cuda.graph_pool_handle()
        self.graph: Any = None  # the latest, which keeps the pool
        # PyTorch frees dropped pools when memory runs out, but not during a capture.
        if _Bench.has_left_memory:
            _Bench.has_left_memory = False
            cuda.empty_cache()

    def __del__(self) -> None:
        self.graph, type(self).has_left_memory = None, True
        self._spares.append(self._stream)


class Site:
    """What one exec's recordings share."""

    def __init__(self, context: int) -> None:
        self.context = context
        self.spare_benches: list[_Bench] = []


class _Handle:
    def __init__(self, stream: int) -> None:
        self._stream = stream

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._stream


class Recording:
    """Owns the temporaries of one call, and the storage of the other tensors that it touched."""

    def __init__(self, site: Site) -> None:
        self.problem: str | None = None
        self.draws = 0  # how far a replay advances PyTorch's generator
        self._site = site
        self._bench: _Bench | None = None
        self._kept: list[Any] = []
        self._touched: dict[int, Any] = {}
        self.made: list[tuple[int, int]] = []  # where PyTorch's operators put their results

    def __del__(self) -> None:
        if self._bench is not None:
            self._site.spare_benches.append(self._bench)

    @property
    def torch_pool(self) -> Any:
        return self._bench and self._bench.pool

    @property
    def cupy_memory(self) -> list[tuple[int, int]]:
        """Where each of CuPy's temporaries was carved from."""
        return [(x.ptr, x.ptr + x.size) for x in self._kept]

    def take_tensors(self) -> list[Any]:
        """Those that it touched and did not make."""
        touched, self._touched = self._touched, {}
        return list(touched.values())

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
            for tensor in _tensors_near(torch, function, arguments):
                self._touched[tensor.untyped_storage()._cdata] = tensor
            result = self._record_with(torch, call, stream, take)
        else:
            result = call(stream)
        for name in filter(sys.modules.__contains__, absent):
            self.problem = f"this function imported {name}, too late to record it; import it first"
        return result

    def take_loans(self) -> list[tuple[Lent, Any]]:
        """Each with a weak reference to its tensor, so that no cycle can pass through here."""
        loans = [(lent, weakref.ref(x)) for x in self.take_tensors() if (lent := lend(x))]
        self._kept += [(lent.anchor, reference) for lent, reference in loans]
        return loans

    def draw(self, stream: int) -> None:
        """Takes the next replay's random numbers from the default generator."""
        cuda = sys.modules["torch"].cuda
        with _drawing:
            offset = self._default.get_offset()
            self._default.set_offset(offset + self.draws)
        self._generator.manual_seed(self._default.initial_seed())
        self._generator.set_offset(offset)
        with cuda.stream(cuda.ExternalStream(stream) if stream > 1 else cuda.default_stream()):
            self._graph.replay()

    def _record_with(
        self, torch: Any, call: Callable[[int], Any], stream: int, take: Callable[[int], bool]
    ) -> Any:
        """PyTorch must begin the capture itself, for its pools and its generator.

        Its graph is then emptied into ours, so that replaying it only advances the generator.
        """
        cuda = torch.cuda
        cuda.init()
        spares = self._site.spare_benches
        bench = spares.pop() if spares else _Bench(cuda, self._site.context)
        side, pool = bench.stream, bench.pool
        self._default = cuda.default_generators[cuda.current_device()]
        self._graph = cuda.CUDAGraph(keep_graph=True)
        with cuda.stream(side):
            with self._own_generator(), self._capturing(torch, pool), self._watching(torch):
                result = call(side.cuda_stream)
            self._bench, bench.graph = bench, self._graph

            if take(self._graph.raw_cuda_graph()):
                offset = self._generator.get_offset()
                self._graph.replay()
                self.draws = self._generator.get_offset() - offset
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
        touched, places = self._touched, self.made

        def plain(values: Any) -> Iterator[tuple[Any, int]]:
            return (
                (x, x.untyped_storage()._cdata) for x in leaves(values, set()) if is_plain(torch, x)
            )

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
                for x, storage in plain(result):
                    if storage not in taken:
                        made.add(storage)
                        places.append(bounds_of(x))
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
        pool, before = cuda.MemoryPool(allocate), cuda.get_current_stream()
        try:
            with current, cuda.using_allocator(pool.malloc):
                yield
        finally:
            before.use()  # the end of a `with` forgets a stream that was set so
            pool.free_all_blocks()  # so that `kept` alone has them


def bounds_of(tensor: Any) -> tuple[int, int]:
    storage = tensor.untyped_storage()
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()


def is_plain(torch: Any, item: Any) -> bool:
    """Whether it is a tensor in memory that a graph can use."""
    is_tensor = type(item) in (torch.Tensor, torch.nn.Parameter) and item.layout == torch.strided
    return is_tensor and (item.is_cuda or (item.is_cpu and item.is_pinned()))


def _tensors_near(torch: Any, function: Any, arguments: list[Any]) -> Iterator[Any]:
    """Of the modules and tensors that it is given or names. Compiled code hides its use of them."""
    near = [*arguments, function, getattr(function, "__self__", None)]
    with contextlib.suppress(TypeError, ValueError):  # it is no plain function, or a cell is empty
        named = inspect.getclosurevars(function)
        near += [*named.nonlocals.values(), *named.globals.values()]
    for item in leaves(near, set()):
        is_module = isinstance(item, torch.nn.Module)
        for x in (*item.parameters(), *item.buffers()) if is_module else (item,):
            if is_plain(torch, x):
                yield x


def _leave_pool(torch: Any, pool: Any) -> None:
    torch._C._cuda_endAllocateToPool(torch.cuda.current_device(), pool)
    torch._C._cuda_releasePool(torch.cuda.current_device(), pool)
