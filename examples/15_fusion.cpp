// Fusion. Two ordinary kernels become one launch, unless their threads need each other's results.
#include "course.hpp"

namespace {

constexpr int n = 65536;

struct Pipeline {
  Pipeline(const hf::Module& module, int shift) {
    hf::GraphBuilder g;
    const auto x = g.device_buffer(std::vector(n, 3.0F)).named("x");
    const auto squares = g.scratch<float>(n).named("squares");
    out = g.device_buffer<float>(n).named("out");
    g.kernel(module.kernel("square"), hf::cover(n), squares, x, n);
    g.kernel(module.kernel("add_one"), hf::cover(n), out, squares, shift, n);
    graph = g.build();
  }
  hf::DeviceBuffer<float> out;
  hf::Graph graph;
};

}  // namespace

int main() {
  const hf::Module module = hf::compile(R"(
    __global__ void square(float* out, float* in, int n) {
      for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) out[i] = in[i] * in[i];
    }
    __global__ void add_one(float* out, float* in, int shift, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) out[i] = in[(i + shift) % n] + 1;
    })");
  const Pipeline shifted(module, 1);
  const Pipeline aligned(module, 0);
  std::puts(shifted.graph.explain().c_str());
  course::show(aligned.graph);

  for (const Pipeline* pipeline : {&shifted, &aligned}) {
    hf::GraphExec exec = pipeline->graph.instantiate();
    exec.run();
    course::expect(exec.read(pipeline->out) == std::vector(n, 10.0F), "each element is 10");
    std::puts(exec.profile().table().c_str());
  }
}
