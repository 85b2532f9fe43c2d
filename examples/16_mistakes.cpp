// Three classic mistakes, explained with no GPU; and a fourth that lies in the data.
#include "course.hpp"

namespace {

constexpr int n = 1000;

constexpr const char* source = R"(#define I int(blockIdx.x * blockDim.x + threadIdx.x)
// The last block has threads to spare, and nothing stops them.
__global__ void twice_wrong(float* out, const float* in, int n) { out[I] = 2 * in[I]; }
__global__ void twice(float* out, const float* in, int n) { if (I < n) out[I] = 2 * in[I]; }
// The first element has no left neighbour.
__global__ void step_wrong(float* out, const float* in, int n) { if (I < n) out[I] = in[I] - in[I - 1]; }
__global__ void step(float* out, const float* in, int n) { if (I < n) out[I] = in[I] - in[max(I - 1, 0)]; }
// Threads read the same old sum, so each undoes the others' work.
__global__ void sum_wrong(float* out, const float* in, int n) { if (I < n) *out += in[I]; }
__global__ void sum(float* out, const float* in, int n) { if (I < n) atomicAdd(out, in[I]); }
// Right, as long as every value is a bin's number.
__global__ void histogram(float* bins, const float* in, int n) { if (I < n) atomicAdd(bins + int(in[I]), 1); })";

hf::Graph graph_of(const hf::Kernel& kernel, float value = 7) {
  hf::GraphBuilder g;
  const auto in = g.device_buffer(std::vector(n, value)).named("in");
  const auto out = g.device_buffer<float>(n).named("out");
  g.kernel(kernel, hf::cover(n, 256), out, in, n);
  return g.build();
}

}  // namespace

int main() {
  const hf::Module module = hf::compile(source, {.name = "lesson.cu"});
  for (const std::string name : {"twice", "step", "sum"}) {
    const std::vector<hf::Finding> findings = graph_of(module.kernel(name + "_wrong")).check();
    for (const hf::Finding& finding : findings) std::puts(finding.message.c_str());
    course::expect(!findings.empty() && graph_of(module.kernel(name)).check().empty(),
                   "the mistake is found, and the mended kernel passes\n");
  }

  // This index comes from data, so check() follows the data that the graph was given.
  course::expect(graph_of(module.kernel("histogram"), n).check().size() == 1,
                 "the value 1000 has no bin");
  const hf::Graph graph = graph_of(module.kernel("histogram"));
  course::show(graph);

  // Data that comes later is checked by the exec: before a launch, or as it runs.
  hf::GraphExec exec = graph.instantiate({.check_bounds = true});
  exec.write(graph.find<hf::DeviceBuffer<float>>("in"), std::vector<float>(n, -1));
  course::expect(exec.check().size() == 1, "nor has the value -1");
  try {
    exec.run();
    course::expect(false, "running shows that too");
  } catch (const hf::AccessError& error) {
    std::puts(error.what());
  }
}
