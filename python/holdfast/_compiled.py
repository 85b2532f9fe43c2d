"""Finds the cubin and the PTX of a kernel of Triton's, Numba's or CuPy's.

Only Triton documents a way to both. Each private hook is tested for, and without it a kernel runs
as it is. A refusal is a `ValueError`.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from holdfast._calls import has_arrays
from holdfast._core import Buffer, Derived, Kernel, Param, adopt
from holdfast._values import Pointer


class Code(NamedTuple):
    owner: Any  # keeps it loaded
    cubin: bytes = b""
    ptx: str = ""
    why_no_ptx: str = ""
    # For a kernel that is to be a node's.
    name: str = ""
    symbol: str = ""
    function: int = 0  # unless Holdfast is to load it


_patching = threading.RLock()
# By the handle of each module. CuPy's own memos keep them for good too.
_cupy_modules: dict[int, Code] = {}
_replaced_functions: list[Any] = []  # other graphs may launch them


def instances(objects: list[Any], kind: type | None) -> list[Any]:
    """Without `isinstance`, which a proxy could answer by doing anything."""
    kinds = {x for x in set(map(type, objects)) if kind and issubclass(x, kind)}
    return [x for x in objects if type(x) in kinds] if kinds else []


def _private(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


@contextlib.contextmanager
def _replacing(owner: Any, name: str, value: Any) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextlib.contextmanager
def _setting(name: str, value: str) -> Iterator[None]:
    original = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        del os.environ[name]
        os.environ.update({} if original is None else {name: original})


def find(objects: list[Any], function: int, symbol: str) -> Code | None:
    """Nothing if none of `objects` has loaded that function."""
    for one in instances(objects, _private("triton.compiler.compiler", "CompiledKernel")):
        if vars(one).get("function") == function:
            return Code(one, one.asm["cubin"], one.asm["ptx"])
    if cupy := sys.modules.get("cupy"):
        for one in instances(objects, cupy.cuda.Function):
            if one.ptr == function:
                return _of_cupy(one, objects, symbol)
    kernels = instances(objects, _private("numba.cuda.dispatcher", "_Kernel"))
    named = [x for x in kernels if getattr(x, "entry_name", None) == symbol]
    if len(named) > 1:
        return Code(named, why_no_ptx="several of Numba's kernels have one symbol")
    return _of_numba(named[0]) if named else None


@contextlib.contextmanager
def watching(objects: list[Any], stream: int, held: list[Any]) -> Iterator[None]:
    """While a function is captured. `held` gets the arrays that Numba's kernels are given."""
    with _patching, _ufuncs_compiled_anew(objects), _numba_on(stream, held):
        yield


# CuPy


@contextlib.contextmanager
def _cupy_compiling() -> Iterator[None]:
    """Notes the code of each module that CuPy makes. Its disk cache has no PTX, so is not used."""
    compiler = sys.modules.get("cupy.cuda.compiler")
    names = "_NVRTCProgram", "_compile_module_with_cache", "nvrtc"
    program, make_module, nvrtc = (getattr(compiler, name, None) for name in names)
    if not (program and make_module and nvrtc):
        yield
        return
    run_nvrtc, latest = program.compile, threading.local()

    def compile_and_keep(self: Any, *arguments: Any, **keywords: Any) -> Any:
        result = run_nvrtc(self, *arguments, **keywords)
        if getattr(self, "method", None) == "cubin":
            cubin = bytes(result[0]) + b"\0"  # CuPy cuts off the last byte, as if it were text
            latest.code = cubin, nvrtc.getPTX(self.ptr).decode().rstrip("\0")
        return result

    def make_and_note(*arguments: Any, **keywords: Any) -> Any:
        latest.code = None
        module = make_module(*arguments, **keywords)
        if latest.code and hasattr(module, "ptr"):
            _cupy_modules[module.ptr] = Code(module, *latest.code)
        return module

    with (
        _patching,
        _setting("CUPY_CACHE_IN_MEMORY", "1"),
        _replacing(program, "compile", compile_and_keep),
        _replacing(compiler, "_compile_module_with_cache", make_and_note),
    ):
        yield


@contextlib.contextmanager
def _ufuncs_compiled_anew(objects: list[Any]) -> Iterator[None]:
    """A ufunc gives out its source only by compiling it, so it is made to forget that it has."""
    forgotten = []
    for ufunc in instances(objects, _private("cupy", "ufunc")):
        memo = getattr(ufunc, "_kernel_memo", {})
        unknown = [key for key, kernel in memo.items() if kernel.module.ptr not in _cupy_modules]
        forgotten += [(memo, key, memo.pop(key)) for key in unknown]
    try:
        with _cupy_compiling():
            yield
    finally:
        for memo, key, kernel in forgotten:
            if memo.setdefault(key, kernel) is not kernel:
                _replaced_functions.append(kernel)


def _compile_again(function: Any, objects: list[Any], symbol: str) -> Any:
    """A module like that of a `RawKernel` or an `ElementwiseKernel`; or nothing."""
    cupy = sys.modules["cupy"]
    for raw in instances(objects, cupy.RawKernel):
        if raw.name == symbol and raw.code is not None and raw.kernel is function:
            state = raw.__getstate__()
            names = (
                "backend",
                "translate_cucomplex",
                "enable_cooperative_groups",
                "name_expressions",
            )
            return cupy._core.core.compile_with_cache(
                raw.code,
                raw.options,
                prepend_cupy_headers=False,
                jitify=state["jitify"],
                **{x: state[x] for x in names},
            )
    for one in instances(objects, cupy.ElementwiseKernel):
        for (_, arguments, types), kernel in one._elementwise_kernel_memo.items():
            if kernel is function:
                make = cupy._core._kernel._get_elementwise_kernel.__wrapped__
                source = one.params, one.operation, one.name, one.preamble
                return make(arguments, types, *source, **one.kwargs).module
    return None


def _of_cupy(function: Any, objects: list[Any], symbol: str) -> Code:
    if function.module.ptr not in _cupy_modules:
        with (
            contextlib.suppress(AttributeError, KeyError, TypeError, ValueError),
            _cupy_compiling(),
        ):
            twin = _cupy_modules.pop(_compile_again(function, objects, symbol).ptr)
            _cupy_modules[function.module.ptr] = twin._replace(owner=function.module)
    absent = Code(
        function, why_no_ptx=f"CuPy does not give the PTX of {symbol}, so it runs as it is"
    )
    return _cupy_modules.get(function.module.ptr, absent)


# Numba


@contextlib.contextmanager
def _numba_on(stream: int, held: list[Any]) -> Iterator[None]:
    """Numba has no current stream, so its launches on the default one are moved."""
    configuration = _private("numba.cuda.dispatcher", "_LaunchConfiguration")
    if not configuration:
        yield
        return
    cuda, launch, thread = sys.modules["numba.cuda"], configuration.__call__, threading.get_ident()

    def launch_here(self: Any, *arguments: Any) -> Any:
        if threading.get_ident() == thread:
            held.extend(x for x in arguments if hasattr(x, "gpu_data"))
            if int(getattr(self.stream, "handle", self.stream) or 0) in (0, 1, 2):
                own = cuda.external_stream(stream)
                self = self.dispatcher[self.griddim, self.blockdim, own, self.sharedmem]
        return launch(self, *arguments)

    # It would wait for the stream of each array of another library's.
    settings = sys.modules["numba.cuda.api"].config
    with (
        _replacing(configuration, "__call__", launch_here),
        _replacing(settings, "CUDA_ARRAY_INTERFACE_SYNC", 0),
    ):
        yield


def _of_numba(kernel: Any) -> Code:
    try:
        library = kernel._codelibrary
        cubin = library.get_cubin()
        ptx = library.get_lto_ptx() if library._lto else library.get_asm_str()
    except AttributeError:
        return Code(kernel, why_no_ptx="this Numba does not give the code of its kernels")
    return Code(kernel, bytes(getattr(cubin, "code", cubin)), ptx.rstrip("\0"))


# Kernels whose types are those of a node's arguments

Specialise = Callable[[Code, list[Any]], Kernel]


class Generic:
    name: str

    def __init__(self) -> None:
        self._kernels: dict[Any, Kernel] = {}

    def _kernel(
        self, code: Callable[[], Code], key: Any, types: list[Any], make: Specialise
    ) -> Kernel:
        if (known := self._kernels.get((key, *types))) is None:
            known = self._kernels[(key, *types)] = make(code(), types)
        return known


def _dtype_of(array: Any) -> Any:
    return (array if isinstance(array, Buffer) else adopt(array)).dtype


def _is_memory(argument: Any) -> bool:
    return isinstance(argument, Buffer) or (
        has_arrays(argument) and not isinstance(argument, tuple)
    )


class CupyKernel(Generic):
    def __init__(self, raw: Any) -> None:
        super().__init__()
        if not isinstance(raw, _private("cupy", "RawKernel") or ()):
            raise ValueError(f"expected a cupy.RawKernel, got {type(raw).__name__}")
        self.name, self._raw = raw.name, raw

    def __call__(self, arguments: tuple[Any, ...], make: Specialise) -> tuple[Kernel, Any]:
        def type_of(argument: Any) -> Any:
            if argument is None or _is_memory(argument):
                return Pointer(None if argument is None else _dtype_of(argument))
            return int if isinstance(argument, bool) else getattr(argument, "dtype", type(argument))

        function = self._raw.kernel

        def code() -> Code:
            return _of_cupy(function, [self._raw], self.name)._replace(function=function.ptr)

        return self._kernel(code, function.ptr, list(map(type_of, arguments)), make), arguments


class NumbaKernel(Generic):
    def __init__(self, dispatcher: Any) -> None:
        super().__init__()
        if not isinstance(dispatcher, _private("numba.cuda.dispatcher", "CUDADispatcher") or ()):
            raise ValueError(
                f"expected a function under numba.cuda.jit, got {type(dispatcher).__name__}"
            )
        if dispatcher.targetoptions.get("debug"):
            raise ValueError("with debug=True, Numba reads a kernel's exceptions after each launch")
        self.name, self._dispatcher = dispatcher.py_func.__name__, dispatcher

    def __call__(self, arguments: tuple[Any, ...], make: Specialise) -> tuple[Kernel, Any]:
        dispatcher = self._dispatcher
        if dispatcher.specialized:
            kernel = next(iter(dispatcher.overloads.values()))
        else:
            kernel = dispatcher.compile(tuple(dispatcher.typeof_pyval(_like(x)) for x in arguments))
        if len(arguments) != len(kernel.argument_types):
            raise ValueError(
                f"{self.name} takes {len(kernel.argument_types)} arguments, got {len(arguments)}"
            )
        flat = [
            x for pair in zip(kernel.argument_types, arguments, strict=True) for x in _flat(*pair)
        ]

        def code() -> Code:
            found = _of_numba(kernel)
            if not found.ptx:
                raise ValueError(found.why_no_ptx)
            return found._replace(name=self.name, symbol=kernel.entry_name)

        return self._kernel(code, kernel.entry_name, [x for x, _ in flat], make), [
            x for _, x in flat
        ]


def _shape_of(array: Any) -> tuple[Any, ...]:
    is_flat = isinstance(array, Buffer) and array.ndim == 1  # and so perhaps a window
    return (array.count(),) if is_flat else tuple(map(int, array.shape))


def _like(argument: Any) -> Any:
    """A value of NumPy's to which Numba gives the same type."""
    if _is_memory(argument):
        return np.empty((1,) * len(_shape_of(argument)), _dtype_of(argument))
    if isinstance(argument, Param | Derived):
        return np.zeros((), argument.dtype)[()]
    return tuple(map(_like, argument)) if isinstance(argument, tuple) else argument


def _flat(kind: Any, argument: Any) -> Iterator[tuple[Any, Any]]:
    """The type and the value of each parameter that Numba makes of an argument."""
    if hasattr(kind, "ndim"):
        if not _is_memory(argument) or len(shape := _shape_of(argument)) != kind.ndim:
            raise ValueError(f"Numba compiled this kernel for an {kind}")
        dtype = np.dtype(str(kind.dtype))
        strides = [dtype.itemsize]
        for length in reversed(shape[1:]):
            strides.insert(0, strides[0] * length)
        size = shape[0] * (strides[0] // dtype.itemsize) if shape else 1
        yield from [
            (Pointer(), None),
            (Pointer(), None),
            (np.int64, size),
            (np.int64, dtype.itemsize),
        ]
        yield Pointer(dtype), argument
        yield from ((np.int64, x) for x in (*shape, *strides[: len(shape)]))
    elif isinstance(argument, tuple):
        for inner in zip(kind, argument, strict=True):
            yield from _flat(*inner)
    elif str(kind).startswith("complex"):
        part = np.zeros((), str(kind)).real.dtype
        yield from [(part, argument.real), (part, argument.imag)]
    elif str(kind).startswith(("int", "uint", "float", "bool")):
        yield np.dtype(str(kind).replace("boolean", "bool")), argument
    else:
        raise ValueError(f"an argument that Numba takes for {kind} is not supported")
