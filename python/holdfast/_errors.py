"""What Holdfast raises."""


class Error(RuntimeError):
    """The base of all that Holdfast raises. The message starts with the caller's file and line."""


class CompileError(Error):
    """Device code could not be read or compiled. The message has the compiler's log."""


class GraphError(Error):
    """The library was misused. The object that raised is as it was before the call."""


class WrongTypeError(GraphError, TypeError):
    """An argument, a value or an array has the wrong type."""


class UnknownNameError(GraphError, KeyError):
    """The graph has no buffer, param or node of that name."""

    def __str__(self) -> str:
        return BaseException.__str__(self)  # a KeyError would put it in quotes


class UnknownSymbolError(UnknownNameError, CompileError):
    """The module has no kernel or variable of that name."""


class AccessError(Error):
    """Under `check_bounds`, a kernel tried an access that it may not make."""


class CudaError(Error):
    """A CUDA call failed. `code` is its `cudaError_t`."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


for _kind in (Error, CompileError, GraphError, AccessError, CudaError):
    _kind.__module__ = "holdfast"
