"""`from_capture` beside the same capture as CUDA replays it, on one stream.

Needs a GPU, PyTorch, Triton, CuPy and Numba. Times are medians, in microseconds. Bits are checked.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import holdfast as hf
import numpy as np
import torch
import triton
import triton.language as tl
from numba import cuda

Action = Callable[[], object]
Work = Callable[..., object]

stream = torch.cuda.Stream()
cupy_stream = cupy.cuda.ExternalStream(stream.cuda_stream)


def captured(work: Action) -> Action:
    """CuPy's temporaries come from a pool that stays."""
    work()
    stream.synchronize()
    graph, pool = torch.cuda.CUDAGraph(), cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        work()
        with torch.cuda.graph(graph, stream=stream):
            work()

    def replay(_: Any = pool) -> None:
        graph.replay()

    return replay


def compare(title: str, work: Work, arrays: list[Any], **others: Work) -> None:
    tensors = [torch.as_tensor(x, device="cuda") for x in arrays]
    start = [x.clone() for x in tensors]
    actions = {
        name: captured(partial(one, *arrays)) for name, one in {"CUDA": work, **others}.items()
    }
    actions["Holdfast"] = partial(hf.from_capture(work, *arrays).instantiate().launch, stream)
    times: dict[str, list[float]] = {name: [] for name in actions}
    results = {}
    for _ in range(41):
        for name, action in actions.items():
            for tensor, values in zip(tensors, start, strict=True):
                tensor.copy_(values)
            stream.synchronize()
            began = time.perf_counter()
            for _ in range(5):
                action()
            stream.synchronize()
            times[name].append((time.perf_counter() - began) * 2e5)
            results[name] = tensors[0].clone()
    if not results["Holdfast"].equal(results["CUDA"]) or results["CUDA"].equal(start[0]):
        raise SystemExit(f"{title}: the results differ")
    medians = {name: statistics.median(all) for name, all in times.items()}
    figures = (f"{name} {x:.1f} ({medians['CUDA'] / x:.2f})" for name, x in medians.items())
    print(f"{title}: {', '.join(figures)}")


def oscillate(x: Any, v: Any) -> None:
    v -= 0.01 * (x + 0.1 * x * x * x + 0.2 * v)
    x += 0.01 * v


def looped(step: Work, count: int) -> Work:
    def work(*arrays: Any) -> None:
        for _ in range(count):
            step(*arrays)

    return work


@cuda.jit  # type: ignore[untyped-decorator]
def jacobi(out: Any, old: Any) -> None:
    x, y = cuda.grid(2)
    if 0 < y < out.shape[0] - 1 and 0 < x < out.shape[1] - 1:
        around = old[y - 1, x] + old[y + 1, x] + old[y, x - 1] + old[y, x + 1]
        out[y, x] = np.float32(0.25) * around


def relax(a: Any, b: Any) -> None:
    own = cuda.external_stream(cupy.cuda.get_current_stream().ptr)
    jacobi[(8, 32), (32, 8), own](b, a)
    jacobi[(8, 32), (32, 8), own](a, b)


@triton.jit  # type: ignore[untyped-decorator]
def blend(x: tl.tensor, y: tl.tensor, a: tl.float32, n: tl.int32, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, a * tl.load(x + i, i < n) + 0.5 * tl.load(y + i, i < n), i < n)


def blend_both(x: Any, y: Any) -> None:
    for pair in (x, y), (y, x):
        blend[(triton.cdiv(len(x), 512),)](*pair, 0.49, len(x), 512)


def layer(x: Any, weight: Any) -> None:
    x.copy_(torch.nn.functional.layer_norm(torch.relu(x @ weight), x.shape[1:]))


def filter_rows(x: Any, gain: Any) -> None:
    x.copy_(torch.fft.irfft(torch.fft.rfft(x) * gain))


def main() -> None:
    torch.cuda.set_stream(stream)
    cupy_stream.use()
    print(torch.cuda.get_device_name())
    rand = partial(torch.rand, device="cuda")
    for n in 1 << 14, 1 << 18, 1 << 22:
        arrays = [cupy.random.rand(n, dtype="f4") for _ in range(2)]
        fused = looped(cupy.fuse(oscillate), 20)
        compare(f"CuPy, {n} values", looped(oscillate, 20), arrays, **{"cupy.fuse": fused})
    compare("Triton", looped(blend_both, 50), [rand(1 << 14), rand(1 << 14)])
    compare("cuBLAS and operators", looped(layer, 10), [rand(64, 256), rand(256, 256) - 0.5])
    compare("cuFFT", looped(filter_rows, 10), [rand(16, 1024), rand(513)])
    values = np.random.default_rng(0).random((256, 256), "f4")
    compare("Numba", looped(relax, 100), [cuda.to_device(values), cuda.to_device(values)])


if __name__ == "__main__":
    main()
