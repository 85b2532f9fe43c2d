// The first program of docs/start.md.
#include <holdfast/holdfast.hpp>

#include <cstdio>
namespace hf = holdfast;

int main() {
  const hf::Module module = hf::compile(R"(
    __global__ void scale(float* x, float a) { x[threadIdx.x] *= a; }
  )");

  hf::GraphBuilder g;
  const auto x = g.upload({1.0F, 2.0F, 3.0F});  // a device buffer, and a copy into it
  const auto a = g.param(2.0F);                 // a value that may change between launches
  g.kernel(module.kernel("scale"), {.grid = 1, .block = 3}, x, a);
  const auto result = g.download(x);
  const hf::Graph graph = g.build();
  std::puts(graph.explain().c_str());  // all so far works without a GPU

  hf::GraphExec exec = graph.instantiate();
  exec.set(a, 10);
  exec.run();
  std::printf("%g\n", exec.read(result)[2]);  // 30
}
