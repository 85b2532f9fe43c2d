#include "support/gpu.hpp"

GPU_TEST("an exec is checked with its present contents, params, bindings and switches") {
  const hf::Module module =
      hf::compile(R"(__global__ void scatter(int* out, const int* index, int shift) {
    out[index[threadIdx.x] + shift] = threadIdx.x; })");
  hf::GraphBuilder g;
  const auto out = g.device_buffer<int>(4), index = g.device_buffer<int>(4);
  const auto shift = g.param(0);
  const hf::Node node = g.kernel(module.kernel("scatter"), {.block = 4}, out, index, shift);
  CHECK(g.build().check().empty());
  hf::GraphExec exec = g.instantiate();
  const auto finds = [&](hf::Finding::Kind kind) {
    const std::vector<hf::Finding> findings = exec.check();
    return findings.size() == 1 && findings[0].kind == kind && findings[0].node == node;
  };
  CHECK(finds(hf::Finding::Kind::race));
  exec.write(index, Ints{3, 2, 1, 0});
  CHECK(exec.check().empty());
  exec.set(shift, 1);
  CHECK(finds(hf::Finding::Kind::out_of_bounds));
  exec.bind(index, hf::DeviceMemory<int>::copy_of(Ints{2, 1, 0, -1}));
  CHECK(exec.check().empty());
  exec.set(shift, 9);
  exec.set_enabled(node, false);
  CHECK(exec.check().empty());
  CHECK(exec.read(out) == Ints(4, 0));
}
