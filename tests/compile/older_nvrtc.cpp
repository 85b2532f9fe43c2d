// A program in which NVRTC seems to know no GPU after sm_75, so that the real one is newer.
#include <nvrtc.h>

#include "support/gpu.hpp"

// NOLINTBEGIN(readability-identifier-naming): these stand in for NVRTC's
extern "C" nvrtcResult nvrtcGetNumSupportedArchs(int* numArchs) {
  *numArchs = 1;
  return NVRTC_SUCCESS;
}
extern "C" nvrtcResult nvrtcGetSupportedArchs(int* supportedArchs) {
  *supportedArchs = 75;
  return NVRTC_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)

GPU_TEST("a GPU that is newer than NVRTC runs every kind of node, through PTX") {
  const hf::Module module = hf::compile(
      "__device__ int base = 100; __global__ void k(int* p) { *p = base + __CUDA_ARCH__; }");
  hf::GraphBuilder g;
  const auto data = g.upload({0, 0});
  g.kernel(module.kernel("k"), {}, data);
  g.repeat(3, [&](hf::GraphBuilder& body) {
    body.transform(data, "[](int x) { return x + 1; }", data);
  });
  const auto out = g.download(data);
  hf::GraphExec exec = g.instantiate();
  exec.write(module.global<int>("base"), {200});
  exec.run();
  CHECK(exec.read(out) == Ints{953, 3});
}
