"""What NumPy knows of dtypes and values. A refusal is a `ValueError` or a `TypeError`."""

import ast
import contextlib
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

BEYOND_NUMPY = ("bfloat16", "float8_e4m3fn", "float8_e5m2")


class Struct(NamedTuple):
    dtype: np.dtype[Any]
    name: str
    alignment: int
    fields: list[str]  # the first of its numbers, in order


def describe(given: Any) -> str | Struct:
    """The name of a number's dtype, or the layout of a struct."""
    if type(given).__module__ == "torch" or (isinstance(given, str) and given in BEYOND_NUMPY):
        return str(given).removeprefix("torch.")
    if given is None:
        raise TypeError("expected a dtype, got None")
    dtype = np.dtype(given)
    if dtype.names is None:
        return _layout(dtype)[1][0] if dtype.subdtype is None else str(dtype)
    alignment, fields = _layout(dtype)
    return Struct(dtype, f"struct{dtype.descr}", alignment, fields)


def _layout(dtype: np.dtype[Any]) -> tuple[int, list[str]]:
    """The alignment that CUDA C++ gives it, and its numbers."""
    most = 24  # that are compared with a kernel's
    if dtype.subdtype is not None:
        element, shape = dtype.subdtype
        alignment, fields = _layout(element)
        return alignment, fields * min(math.prod(shape), most)
    if dtype.fields is None:
        if not dtype.isnative:
            raise ValueError(f"the dtype {dtype} has the wrong byte order for the GPU")
        if dtype.kind not in "biufc" and dtype.name not in BEYOND_NUMPY:
            raise ValueError(f"the dtype {dtype} has no counterpart on the GPU")
        return dtype.itemsize, [dtype.name]
    end, widest, fields = 0, 1, []
    for name in dtype.names or ():
        member, offset = dtype.fields[name][:2]
        alignment, inner = _layout(member)
        if offset != end + -end % alignment:
            raise ValueError(f"C++ would put the field '{name}' elsewhere; use align=True")
        end, widest, fields = offset + member.itemsize, max(widest, alignment), fields + inner
    if dtype.itemsize % widest:
        raise ValueError(f"C++ would pad the dtype {dtype}; use align=True")
    return widest, fields[:most]


def named(name: str) -> np.dtype[Any] | str:
    """NumPy knows some names only once ml_dtypes is imported."""
    return np.dtype(name) if name in np.sctypeDict else name


def of_saved(name: str, size: int, fields: list[str]) -> np.dtype[Any]:
    """For a struct from a file: the dtype that it had, or else one like it, or else bytes."""
    with contextlib.suppress(SyntaxError, TypeError, ValueError, RecursionError):
        dtype: np.dtype[Any] = (
            np.lib.format.descr_to_dtype(ast.literal_eval(name.removeprefix("struct")))
            if name.startswith("struct[")
            else np.dtype([("", field) for field in fields], align=True)
        )
        if dtype.itemsize == size and not dtype.hasobject:
            return dtype
    return np.dtype([("bytes", np.uint8, (size,))])


def of_interface(interface: Mapping[str, Any]) -> np.dtype[Any]:
    """The dtype in a `__cuda_array_interface__`, where a struct's padding has no name."""
    members = interface.get("descr") or []
    if not any(member[0] for member in members):
        plain: np.dtype[Any] = np.dtype(interface["typestr"])
        return plain
    return np.lib.format.descr_to_dtype(members)


def scalar_of(value: Any, dtype: np.dtype[Any] | str | None) -> NDArray[Any]:
    """One value. A plain number or tuple is given `dtype`; any other keeps its own."""
    is_plain = isinstance(value, int | float | complex | tuple)
    if is_plain and dtype is not None:
        if isinstance(dtype, str):
            raise TypeError(f"NumPy has no {dtype}; import ml_dtypes first")
        scalar = _converted(value, dtype)
    else:
        scalar = np.asarray(value)
    if isinstance(value, tuple) and scalar.ndim != 0:
        raise TypeError("for a struct or a vector, pass a NumPy scalar of a structured dtype")
    if scalar.ndim != 0 or scalar.dtype.kind in "OUS":
        raise TypeError(f"expected a number, a param or a buffer, got {type(value).__name__}")
    return scalar


def array_of(contents: Any, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """The elements of text, bytes or a sequence."""
    if isinstance(contents, str):
        text = contents.encode()
        return np.frombuffer(text if text.endswith(b"\0") else text + b"\0", np.int8)
    if isinstance(contents, bytes | bytearray):
        return np.frombuffer(contents, np.uint8 if dtype is None else dtype)
    is_plain = dtype is not None and isinstance(contents, list | tuple | range)
    array = _converted(contents, dtype) if dtype is not None and is_plain else np.asarray(contents)
    if array.ndim == 0:
        raise TypeError(f"expected an array or a list, got {type(contents).__name__}")
    return array


def _converted(values: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """As in the rest of Holdfast: a float may round, but an integer must keep its value."""
    if dtype.names is not None:
        if not _are_tuples(values):
            raise TypeError("a struct is written as a tuple of its fields")
        given = np.array(values, [(name, object, dtype[name].shape) for name in dtype.names])
        array = np.zeros(given.shape, dtype)
        for name in dtype.names:
            array[name] = _converted(given[name].tolist(), dtype[name].base)
        return array
    given, exact = np.asarray(values), np.array(values, object)
    if given.dtype.kind in "OUS" and not all(isinstance(one, int | float) for one in exact.flat):
        raise TypeError(f"only numbers convert to {dtype}")
    with np.errstate(over="ignore", invalid="ignore"):
        array = np.array(values, dtype)
    if given.dtype.kind in "biuO" or dtype.kind in "biu":
        is_kept = np.array_equal(array.astype(object), exact)
    else:
        is_kept = np.array_equal(np.isfinite(array), np.isfinite(given))
    if not is_kept:
        raise ValueError(f"a value would change as {dtype}")
    return array


def _are_tuples(values: Any) -> bool:
    return all(map(_are_tuples, values)) if isinstance(values, list) else isinstance(values, tuple)
