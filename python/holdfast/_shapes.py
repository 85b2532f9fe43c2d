"""Indexing and reshaping, for buffers. A refusal is a `ValueError` or a `TypeError`."""

import math
import operator
from typing import Any

from holdfast._core import Derived, Param

Lengths = tuple[int, ...]


def _position(given: Any, length: int, default: int) -> int:
    if isinstance(given, Param | Derived):
        raise TypeError("a param can choose one row; for a range, take a window with slice")
    position = default if given is None else operator.index(given)
    return position + length if position < 0 else position


def select(shape: Lengths, key: Any) -> tuple[Any, int, Lengths]:
    """The offset, the count and the shape of `array[key]`, which must be contiguous."""
    keys = key if isinstance(key, tuple) else (key,)
    if len(keys) > len(shape):
        raise ValueError(f"{len(keys)} indices are too many for the shape {shape}")
    offset: Any = 0
    start: Any
    lengths: list[int] = []
    for axis, length in enumerate(shape):
        one = keys[axis] if axis < len(keys) else slice(None)
        if isinstance(one, Param | Derived):
            if axis > 0:
                raise TypeError("a param can choose one row, and so be only the first index")
            start, count = one, 1
        else:
            is_range = isinstance(one, slice)
            start = _position(one.start if is_range else one, length, 0)
            count = _position(one.stop, length, length) - start if is_range else 1
            if start < 0 or count < 0 or start + count > length:
                raise ValueError(f"{one} is out of range for axis {axis} of the shape {shape}")
            if (is_range and one.step not in (None, 1)) or (
                count != length and math.prod(lengths) > 1
            ):
                raise ValueError(
                    "a buffer is contiguous, and this part is not; copy it with copy_2d"
                )
        offset = offset + start * math.prod(shape[axis + 1 :])
        lengths += [count] if isinstance(one, slice) else []
    if not lengths:
        raise TypeError("a buffer has elements only in an exec; take a slice, or read it first")
    return offset, math.prod(lengths), tuple(lengths)


def fitted(count: int, given: tuple[Any, ...]) -> Lengths:
    """The shape that `reshape(*given)` asks for."""
    is_packed = len(given) == 1 and isinstance(given[0], tuple | list)
    lengths = tuple(map(operator.index, given[0] if is_packed else given))
    known = math.prod(x for x in lengths if x != -1)
    if lengths.count(-1) == 1 and known > 0:
        lengths = tuple(count // known if x == -1 else x for x in lengths)
    if math.prod(lengths) != count or min(lengths, default=0) < 0:
        raise ValueError(f"{count} elements cannot have the shape {lengths}")
    return lengths
