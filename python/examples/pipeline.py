"""Upload, compute, download and report. All but `main`'s last block works without a GPU."""

import holdfast as hf
import numpy as np

SOURCE = """
__global__ void saxpy(float a, const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
"""


def make_graph(n: int) -> hf.Graph:
    """The array, the kernel and the lambda are local; the graph keeps what it needs of them."""
    g = hf.GraphBuilder()
    x = g.upload(np.ones(n, np.float32))
    y = g.scratch(n, np.float32)
    a = g.param(1, np.float32).named("a")
    g.fill(y, 0)
    g.kernel(hf.compile(SOURCE).kernel("saxpy"), hf.cover(n), a, x, y, n)
    g.host(lambda a, values: print(f"a = {a}: sum {values.sum()}"), a, g.download(y))
    return g.build()


def main() -> None:
    graph = make_graph(1000)
    print(graph.explain())
    print("mistakes:", graph.check())

    with graph.instantiate() as run:
        for a in (1, 2, 3):
            run.set(run.find(hf.Param, "a"), a)
            run.launch()


if __name__ == "__main__":
    main()
