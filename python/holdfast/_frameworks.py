"""PyTorch's and CuPy's arrays and streams. Each is used only if the user has imported it."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple


class Lent(NamedTuple):
    """One of their arrays. The functions are never freed."""

    array: Any
    exporter: Any  # gives the same memory through DLPack
    anchor: Any  # keeps that memory and `storage`, whatever becomes of `array`
    on_device: bool
    current_stream: Callable[[], int]
    storage: Any = None  # of a tensor that has elements
    data_ptr: Any = None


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
    storage = tensor.untyped_storage()
    stream = _torch_stream(tensor.device.index if tensor.is_cuda else None)
    watched = (storage, torch.Tensor.data_ptr) if tensor.numel() > 0 else ()
    return Lent(tensor, exporter, storage, tensor.is_cuda, stream, *watched)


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


def side_streams() -> list[int]:
    """The frameworks' current streams, unless they are the default one."""
    streams = []
    if "torch" in sys.modules and (stream := _torch_stream(None)()):
        streams.append(stream)
    if "cupy" in sys.modules and (stream := _cupy_stream(-1)()):
        streams.append(stream)
    return streams
