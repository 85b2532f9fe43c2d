"""The names in signatures. Only type checkers import this."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, SupportsFloat, SupportsIndex, TypeAlias

import numpy.typing

from holdfast._core import Buffer, Compiler, Derived, GraphBuilder, Order, Param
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
Number: TypeAlias = Integer | SupportsFloat
Size: TypeAlias = Integer | tuple[SupportsIndex, ...]
Key: TypeAlias = SupportsIndex | slice | tuple[SupportsIndex | slice, ...]
ShapeLike: TypeAlias = Shape | tuple[Dim, Dim] | Dim  # a Triton kernel needs only its grid
CompilerLike: TypeAlias = Compiler | Literal["nvrtc", "nvcc"]
OrderLike: TypeAlias = Order | Literal["inferred", "manual"]
BufferLike: TypeAlias = Buffer | HasDLPack | HasCudaArrayInterface
Contents: TypeAlias = Buffer | HasDLPack | Sequence[Any]
CountOrContents: TypeAlias = SupportsIndex | Contents
StreamLike: TypeAlias = int | HasCudaStream | TorchStream | CupyStream
Function: TypeAlias = Callable[..., object]
Body: TypeAlias = Callable[[GraphBuilder], object]
Ties: TypeAlias = Mapping[Any, Any]
