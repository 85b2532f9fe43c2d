"""Plain values that describe a kernel and its launch."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from holdfast._types import Dim, DTypeLike, Integer


@dataclass(frozen=True)
class Shape:
    """How a kernel is launched.

    Each number may be an integer, a param or a derived argument. A grid, block or cluster may also
    be a tuple of up to three.
    """

    grid: Dim = 1
    block: Dim = 1
    shared_bytes: Integer = 0
    cluster: Dim = 1
    cooperative: bool = False
    _covers: bool = field(default=False, kw_only=True)  # the grid is in threads


def cover(threads: Dim, block: Dim = 256, *, shared_bytes: Integer = 0) -> Shape:
    """The smallest grid of such blocks that has a thread for each of `threads`."""
    return Shape(threads, block, shared_bytes, _covers=True)


@dataclass(frozen=True)
class Pointer:
    """The type of a pointer: a kernel's parameter, or a dtype. Without a dtype, it is `void*`."""

    dtype: DTypeLike = None
    const: bool = False
