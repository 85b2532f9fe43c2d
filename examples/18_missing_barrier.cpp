// A sum in shared memory that lacks a __syncthreads(). It may well run right; check() finds it with
// no GPU.
#include "course.hpp"

namespace {

constexpr const char* source =
    R"(template <bool waits> __global__ void sum(float* out, const float* in) {
  __shared__ float partial[256];
  partial[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  for (int half = 128; half > 0; half /= 2) {
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    if (waits) __syncthreads();
  }
  if (threadIdx.x == 0) *out = partial[0];
})";

hf::Graph graph_of(const hf::Kernel& kernel) {
  hf::GraphBuilder g;
  g.kernel(kernel, {.block = 256}, g.device_buffer<float>(1).named("out"),
           g.upload(std::vector(256, 1.0F)));
  return g.build();
}

}  // namespace

int main() {
  const hf::Module module = hf::compile(source, {.name = "sum.cu"});
  const std::vector<hf::Finding> findings = graph_of(module.kernel("sum<false>")).check();
  for (const hf::Finding& finding : findings) std::puts(finding.message.c_str());
  course::expect(
      findings.size() == 1 && findings[0].kind == hf::Finding::Kind::race && findings[0].line == 6,
      "the race is found, on its line");

  const hf::Graph graph = graph_of(module.kernel("sum<true>"));
  course::show(graph);
  hf::GraphExec exec = graph.instantiate();
  exec.run();
  course::expect(exec.read(graph.find<hf::DeviceBuffer<float>>("out"))[0] == 256, "the sum is 256");
}
