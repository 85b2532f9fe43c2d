"""Reads a C function of ctypes', cffi's or Numba's. A refusal is a `TypeError`."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from holdfast._values import Pointer

Formal = Pointer | np.dtype[Any]


class CFunction(NamedTuple):
    address: int
    formals: list[Formal] | None  # if they are stated
    calls_python: bool
    pointer_to: Callable[[int, int], Any]  # for a parameter, from an address


def _formal_of_ctypes(kind: Any) -> Formal:
    if issubclass(kind, ctypes._Pointer):
        is_number = getattr(kind._type_, "_type_", None) in tuple("bBhHiIlLqQfd?")
        return Pointer(np.dtype(kind._type_) if is_number else None)
    if issubclass(kind, ctypes.c_void_p | ctypes.c_char_p):
        return Pointer(getattr(kind, "_dtype_", None))
    if getattr(kind, "_type_", None) not in tuple("bBhHiIlLqQfd?"):
        raise TypeError(f"a C function takes pointers and numbers here, and not {kind.__name__}")
    dtype: np.dtype[Any] = np.dtype(kind)
    return dtype


def _of_ctypes(function: Any) -> CFunction:
    kinds = function.argtypes
    if isinstance(function.restype, type) and issubclass(
        function.restype, ctypes.Structure | ctypes.Union
    ):
        raise TypeError("a host node cannot call a function that returns a struct")
    kept = (function._objects or {}).values()
    return CFunction(
        ctypes.cast(function, ctypes.c_void_p).value or 0,
        None if kinds is None else [_formal_of_ctypes(kind) for kind in kinds],
        any(type(x).__name__ == "CThunkObject" for x in kept),
        lambda i, address: ctypes.cast(address, kinds[i]),
    )


def _of_cffi(ffi: Any, function: Any) -> CFunction:
    def number(kind: Any) -> np.dtype[Any] | None:
        if (
            kind.kind not in ("primitive", "enum")
            or "long double" in kind.cname
            or "omplex" in kind.cname
        ):
            return None
        letter = "f" if kind.cname in ("float", "double") else "ui"[int(ffi.cast(kind, -1)) < 0]
        return np.dtype(bool if kind.cname == "_Bool" else f"{letter}{ffi.sizeof(kind)}")

    def formal(kind: Any) -> Formal:
        if kind.kind == "pointer":
            return Pointer(None if kind.item.cname == "char" else number(kind.item))
        if (dtype := number(kind)) is None:
            raise TypeError(f"a C function takes pointers and numbers here, and not {kind.cname}")
        return dtype

    kind = ffi.typeof(function)
    if kind.kind != "function" or kind.ellipsis or kind.result.kind in ("struct", "union"):
        raise TypeError(f"a host node cannot call a {kind.cname}")
    return CFunction(
        int(ffi.cast("uintptr_t", function)),
        [formal(x) for x in kind.args],
        " calling " in repr(function),
        lambda i, address: ffi.cast(kind.args[i], address),
    )


def describe(function: Any) -> CFunction | None:
    """Nothing for any other object."""
    if type(function).__module__.startswith("numba") and hasattr(function, "ctypes"):
        function = function.ctypes
    if isinstance(function, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        return _of_ctypes(function)
    backend = sys.modules.get("_cffi_backend")
    if backend and isinstance(function, backend.FFI.CData):
        return _of_cffi(backend.FFI(), function)
    return None


def address_in(argument: Any) -> int | None:
    """Of a pointer of ctypes' or cffi's."""
    backend = sys.modules.get("_cffi_backend")
    if backend and isinstance(argument, backend.FFI.CData):
        return int(backend.FFI().cast("uintptr_t", argument))
    if isinstance(
        argument, ctypes._Pointer | ctypes.c_void_p | ctypes.c_char_p | ctypes.Array | bytes
    ):
        return ctypes.cast(argument, ctypes.c_void_p).value or 0  # type: ignore[arg-type]
    return None


def with_arrays(function: Any) -> Any:
    """A callback that leads back into Python needs the GIL, so it runs as any Python function."""
    described = describe(function)
    if described is None:
        return function

    def call(*arguments: Any) -> None:
        function(
            *(
                described.pointer_to(i, x.ctypes.data) if isinstance(x, np.ndarray) else x
                for i, x in enumerate(arguments)
            )
        )

    return call
