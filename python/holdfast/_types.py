"""The names in signatures. Only type checkers import this."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias

import numpy.typing

from holdfast._core import Buffer, Derived, GraphBuilder, Param
from holdfast._values import Shape


class HasDLPack(Protocol):
    @property
    def __dlpack__(self) -> Callable[..., Any]: ...


class HasCudaArrayInterface(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...


class HasCudaStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


class TorchStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...


class CupyStream(Protocol):
    @property
    def ptr(self) -> int: ...


NDArray: TypeAlias = numpy.typing.NDArray[Any]
DTypeLike: TypeAlias = Any  # PyTorch's and JAX's have no type in common with NumPy's
Integer: TypeAlias = SupportsIndex | Param | Derived
Dim: TypeAlias = Integer | Sequence[Integer]
ShapeLike: TypeAlias = Shape | Dim  # a Triton kernel needs only its grid
BufferLike: TypeAlias = Buffer | HasDLPack | HasCudaArrayInterface
Contents: TypeAlias = Buffer | HasDLPack | Sequence[Any]
CountOrContents: TypeAlias = SupportsIndex | Contents
StreamLike: TypeAlias = int | HasCudaStream | TorchStream | CupyStream
Function: TypeAlias = Callable[..., object]
Body: TypeAlias = Callable[[GraphBuilder], object]
Ties: TypeAlias = Mapping[Any, Any]
