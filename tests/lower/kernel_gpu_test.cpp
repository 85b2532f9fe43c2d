#include <cuda.h>

#include "support/gpu.hpp"

using Builder = hf::GraphBuilder;

#define DRIVER(name, ...) \
  REQUIRE(test::driver_function<decltype(&(name))>(#name, 12040)(__VA_ARGS__) == CUDA_SUCCESS)

GPU_TEST("a cooperative grid must fit a green context, and not only its GPU") {
  CUDA_OK(cudaFree(nullptr));
  auto* const primary = static_cast<CUcontext>(test::current_context());
  CUdevResource whole{};
  CUdevResource part{};
  unsigned parts = 1;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUcontext context = nullptr;
  DRIVER(cuDeviceGetDevResource, 0, &whole, CU_DEV_RESOURCE_TYPE_SM);
  DRIVER(cuDevSmResourceSplitByCount, &part, &parts, &whole, nullptr, 0, 8);
  DRIVER(cuDevResourceGenerateDesc, &description, &part, 1);
  DRIVER(cuGreenCtxCreate, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  DRIVER(cuCtxFromGreenCtx, &context, green);
  DRIVER(cuCtxSetCurrent, context);
  const auto threads_run = [](unsigned blocks) {
    Builder g;
    const auto count = g.device_buffer<int>(1);
    g.kernel(test::kernel("count_threads"), {.grid = blocks, .block = 1024, .cooperative = true},
             count);
    hf::GraphExec exec = g.instantiate();
    exec.run();
    return static_cast<unsigned>(exec.read(count)[0]);
  };
  CHECK(threads_run(part.sm.smCount) == part.sm.smCount * 1024);
  test::refuses([&] { return threads_run(whole.sm.smCount); }, {"cooperative grid must fit"});
  hf::drain();
  DRIVER(cuCtxSetCurrent, primary);
  DRIVER(cuGreenCtxDestroy, green);
}

GPU_TEST("a kernel with a cluster size of its own gets it when its grid stops being empty") {
  Builder g;
  const auto size = g.device_buffer<int>(1);
  const auto blocks = g.param(0);
  const hf::Module module = hf::compile(R"(__global__ void __cluster_dims__(4) k(int* size) {
    asm("mov.u32 %0, %cluster_nctarank;" : "=r"(*size)); })");
  g.kernel(module.kernel("k"), {.grid = blocks}, size);
  hf::GraphExec exec = g.instantiate();
  exec.set(blocks, 8);
  exec.run();
  CHECK(exec.read(size) == Ints{4});
}

GPU_TEST("a block that launches plainly launches in a chain, however near its register limit") {
  const hf::Module module = hf::compile(R"(
    template <int N> __global__ void k(double* data) {
      double held[N];
      for (int i = 0; i < N; ++i) held[i] = data[threadIdx.x + i * 1024];
      for (int round = 0; round < data[0]; ++round)
        for (int i = 0; i < N; ++i) held[i] = cos(held[i]) * held[(i + 3) % N];
      for (int i = 1; i < N; ++i) data[threadIdx.x + i * 1024] = held[i];
    })");
  int compared = 0;
  for (int n = 12; n <= 22; ++n) {
    Builder g;
    const auto data = g.device_buffer(std::vector(std::size_t{22} * 1024, 0.75));
    for (int i = 0; i < 3; ++i)
      g.kernel(module.kernel("k<" + std::to_string(n) + ">"), {.block = 1024}, data);
    hf::GraphExec plain;
    try {
      plain = g.instantiate({.optimize = false});
    } catch (const hf::GraphError&) {
      continue;
    }
    hf::GraphExec chained = g.instantiate();
    plain.run();
    chained.run();
    CHECK(plain.read(data) == chained.read(data));
    ++compared;
  }
  CHECK(compared > 0);
}
