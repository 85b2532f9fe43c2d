"""Holdfast beside PyTorch's, CuPy's and cuda.core's graphs of the same kernels, on one stream.

Needs a GPU, those three and Triton. Times are medians, in microseconds. Results are checked.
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

from cuda import core

N, THREADS, BLOCK = 1 << 14, 256, 512
SOURCE = """
extern "C" __global__ void step(const float* x, float* y, float a, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + 0.5f * y[i];
}
extern "C" __global__ void step_by(const float* x, float* y, const float* a, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = *a * x[i] + 0.5f * y[i];
}
"""
Action = Callable[[], object]


@triton.jit  # type: ignore[untyped-decorator]
def triton_step(
    x: tl.tensor, y: tl.tensor, a: tl.float32, n: tl.int32, BLOCK: tl.constexpr
) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, a * tl.load(x + i, i < n) + 0.5 * tl.load(y + i, i < n), i < n)


class Bench:
    def __init__(self) -> None:
        self.device = core.Device()
        self.device.set_current()
        self.stream = torch.cuda.Stream()
        self.cupy_stream = cupy.cuda.ExternalStream(self.stream.cuda_stream)
        self.core_stream = core.Stream.from_handle(self.stream.cuda_stream)
        torch.cuda.set_stream(self.stream)
        self.cupy_stream.use()
        self.start = torch.rand(2, N, device="cuda")
        self.arrays = self.start.clone()
        self.pairs = [tuple(self.arrays), tuple(self.arrays)[::-1]]
        self.ours, self.theirs = hf.compile(SOURCE), cupy.RawModule(code=SOURCE)

    def cuda_step(self, name: str, x: Any, y: Any, a: Any) -> None:
        pointers = np.uint64(x.data_ptr()), np.uint64(y.data_ptr())
        self.theirs.get_function(name)((N // THREADS,), (THREADS,), (*pointers, a, np.int32(N)))

    def captures(self, work: Action) -> dict[str, Action]:
        """Each peer's replay of what `work` puts on the current stream."""
        work()
        self.stream.synchronize()
        by_torch = torch.cuda.CUDAGraph()
        with torch.cuda.graph(by_torch, stream=self.stream):
            work()
        self.cupy_stream.begin_capture()
        work()
        by_cupy = self.cupy_stream.end_capture()
        builder = self.core_stream.create_graph_builder().begin_building()
        work()
        by_core = builder.end_building().complete()
        return {
            "PyTorch": by_torch.replay,
            "CuPy": partial(by_cupy.launch, self.cupy_stream),
            "cuda.core": partial(by_core.launch, self.core_stream),
        }

    def compare(self, title: str, actions: dict[str, Action], *, to_the_end: bool) -> None:
        results = []
        for action in actions.values():
            self.arrays.copy_(self.start)
            action()
            results.append(self.arrays.clone())
        if torch.equal(results[0], self.start) or not all(r.equal(results[0]) for r in results):
            raise SystemExit(f"{title}: the results differ")

        times: dict[str, list[float]] = {name: [] for name in actions}
        for _ in range(41):
            for name, action in actions.items():
                self.stream.synchronize()
                began = time.perf_counter()
                for _ in range(100):
                    action()
                if to_the_end:
                    self.stream.synchronize()
                times[name].append((time.perf_counter() - began) * 1e4)
        medians = {name: statistics.median(all) for name, all in times.items()}
        quickest = min(taken for name, taken in medians.items() if name != "Holdfast")
        figures = ", ".join(f"{name} {taken:.2f}" for name, taken in medians.items())
        print(f"{title}: {figures}; ratio {quickest / medians['Holdfast']:.2f}")

    def chain(self, title: str, count: int, kernel: hf.Kernel, shape: Any, step: Any) -> None:
        pairs = [self.pairs[i % 2] for i in range(count)]
        g = hf.GraphBuilder()
        for x, y in pairs:
            g.kernel(kernel, shape, x, y, 0.5, N)
        actions = self.captures(lambda: [step(x, y) for x, y in pairs])
        actions["Holdfast"] = partial(g.instantiate().launch, self.stream)
        self.compare(title, actions, to_the_end=count > 1)

    def ten_tensors(self) -> None:
        """Holdfast finds the stream itself, and sees that no tensor has moved."""
        tensors = [*self.arrays, *(torch.zeros(N, device="cuda") for _ in range(8))]
        (x, y), g = self.pairs[0], hf.GraphBuilder()
        node = g.kernel(self.ours.kernel("step"), hf.cover(N, THREADS), *tensors[:2], 0.5, N)
        node.reads(*tensors[2:])
        actions = self.captures(lambda: self.cuda_step("step", x, y, np.float32(0.5)))
        actions["Holdfast"] = g.instantiate().launch
        self.compare("launch with ten tensors and no stream", actions, to_the_end=False)

    def new_scalar(self) -> None:
        """A captured argument cannot change, so the peers write the scalar to device memory."""
        (x, y), scalar = self.pairs[0], torch.zeros(1, device="cuda")
        values = cupy.asarray(scalar)
        replays = self.captures(lambda: self.cuda_step("step_by", x, y, values))
        setters = {"fill_": partial(scalar.fill_, 0.25), "fill": partial(values.fill, 0.25)}

        def both(first: Action, second: Action) -> Action:
            return lambda: (first(), second())

        actions = {
            f"{name} after {way}": both(setter, replay)
            for name, replay in replays.items()
            for way, setter in setters.items()
        }
        g = hf.GraphBuilder()
        a = g.param(0.0, np.float32)
        g.kernel(self.ours.kernel("step"), hf.cover(N, THREADS), x, y, a, N)
        run, stream = g.instantiate(), self.stream
        numbers = iter(np.linspace(0.25, 0.5, 10_000).tolist())  # each differs from the last

        def ours() -> None:
            run.set(a, next(numbers))
            run.launch(stream)

        actions["Holdfast"] = ours
        self.compare("a new scalar, then launch", actions, to_the_end=False)


def main() -> None:
    bench = Bench()
    print(torch.cuda.get_device_name())
    kernel, shape, grid = bench.ours.kernel("step"), hf.cover(N, THREADS), (N // BLOCK,)
    step = partial(bench.cuda_step, "step", a=np.float32(0.5))
    bench.chain("launch", 1, kernel, shape, step)
    bench.ten_tensors()
    bench.new_scalar()
    bench.chain("100 CUDA kernels", 100, kernel, shape, step)
    step = partial(triton_step[grid], a=0.5, n=N, BLOCK=BLOCK)
    bench.chain("100 Triton kernels", 100, hf.from_triton(step(*bench.pairs[0])), grid, step)


if __name__ == "__main__":
    main()
