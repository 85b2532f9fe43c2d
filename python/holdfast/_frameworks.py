"""PyTorch's and CuPy's arrays and streams. Each is used only if the user has imported it."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from holdfast._watch import Watch


class Lent(NamedTuple):
    """One of their arrays. `current_stream` is never freed."""

    array: Any
    exporter: Any  # gives the same memory through DLPack
    anchor: Any  # keeps that memory and `watch`, whatever becomes of `array`
    on_device: bool
    current_stream: Callable[[], int]
    watch: Watch | None = None  # of a tensor that has elements


def lend(array: Any) -> Lent | None:
    """Nothing for an array of any other library."""
    if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
        return _lend_tensor(torch, array)
    if (cupy := sys.modules.get("cupy")) and isinstance(array, cupy.ndarray):
        return Lent(array, array, array.data, True, _cupy_stream(array.data.device_id))
    return None


def _lend_tensor(torch: Any, tensor: Any) -> Lent:
    if tensor.layout != torch.strided or tensor.device.type not in ("cpu", "cuda"):
        raise ValueError(f"this tensor is {tensor.layout} on {tensor.device}, and not plain memory")
    # Any other tensor that needs a gradient refuses to be exported, and says what to do.
    exporter = tensor.detach() if isinstance(tensor, torch.nn.Parameter) else tensor
    stream = _torch_stream(tensor.device.index if tensor.is_cuda else None)
    watch = Watch(tensor) if tensor.numel() > 0 else None
    return Lent(tensor, exporter, watch, tensor.is_cuda, stream, watch)


@functools.cache
def _torch_stream(device: int | None) -> Callable[[], int]:
    torch = sys.modules["torch"]
    # torch.cuda.current_stream takes longer than a launch; Triton and Inductor use this too.
    if device is not None:
        return functools.partial(torch._C._cuda_getCurrentRawStream, device)
    cuda = torch.cuda
    return lambda: torch._C._cuda_getCurrentRawStream(-1) if cuda.is_initialized() else 0


@functools.cache
def _cupy_stream(device: int) -> Callable[[], int]:
    current = sys.modules["cupy"].cuda.get_current_stream
    return lambda: current(device).ptr


def stream_of(name: str) -> Callable[[], int] | None:
    """A framework's current stream on the current device; nothing while it has not used CUDA."""
    if (module := sys.modules[name]) is None:
        return None
    if name == "cupy":
        return _cupy_stream(-1)
    return _torch_stream(-1) if module.cuda.is_initialized() else None
