"""Fifty launches of a Triton kernel on PyTorch's tensors, which Holdfast fuses."""

import holdfast as hf
import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def relax(
    x: tl.tensor, target: tl.tensor, rate: tl.float32, n: tl.int32, BLOCK: tl.constexpr
) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    now = tl.load(x + i, i < n)
    tl.store(x + i, now + rate * (tl.load(target + i, i < n) - now), i < n)


def main() -> None:
    n, block = 1 << 16, 512
    grid = (triton.cdiv(n, block),)
    x, target = torch.zeros(n, device="cuda"), torch.rand(n, device="cuda")
    kernel = hf.from_triton(relax.warmup(x, target, 0.1, n, block, grid=grid))

    g = hf.GraphBuilder()
    rate = g.param(0.1)
    for _ in range(50):
        g.kernel(kernel, grid, x, target, rate, n)
    with g.instantiate() as run:
        run.set(rate, 0.05)
        run.launch(torch.cuda.current_stream())

    expected = torch.zeros_like(x)
    for _ in range(50):
        relax[grid](expected, target, 0.05, n, block)
    print("equal to Triton's:", torch.equal(x, expected))


if __name__ == "__main__":
    main()
