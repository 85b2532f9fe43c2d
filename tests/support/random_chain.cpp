#include "support/random_chain.hpp"

#include <utility>

namespace test {
namespace {

struct Arrays {
  float* out;
  int n;
  const float* in;
};

}  // namespace

RandomKernels::RandomKernels(unsigned seed) {
  std::mt19937 random(seed);
  source = R"(
    #define I int(blockIdx.x * blockDim.x + threadIdx.x)
    __constant__ float weights[4] = {0.5f, -0.25f, 1, 0.75f};
    __device__ float bias = 0.125f;
    __device__ __noinline__ float blend(float x, float y) { return 0.25f * x + 0.5f * y; }
    struct Arrays { float* out; int n; const float* in; };
    __global__ void through_struct(Arrays a) { if (I < a.n) a.out[I] = 1 - a.in[I]; }
    __global__ void sums(float* out, const float* a, const float* __restrict__ b, int group) {
      float sum = a[I] * b[I];
      for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_xor_sync(~0u, sum, gap);
      if (I % group == 0) out[I / group] = sum;
    }
    __global__ void by_columns(float* out, const float* in, int rows, int n) {
      const int i = I * gridDim.y * blockDim.y + blockIdx.y * blockDim.y + threadIdx.y;
      if (I < rows && i < n) out[i] += in[n - 1 - i];
    }
    __global__ void squash(float* x, float factor) { x[I] = factor / (1 + x[I] * x[I]); }
  )";
  for (int i = 0; i < 10; ++i) source += all.emplace_back(random, i).source;
  module = hf::compile(
      source, {.flags = {std::array{"-DUSUAL", "-lineinfo", "--use_fast_math", "--fmad=false"}.at(
                   seed % 4)}});
}

RandomChain::RandomChain(const RandomKernels& kernels, unsigned seed, int most_elements) {
  std::mt19937 random(seed);
  n = std::min(std::array{1, 200, 1000, 2048, 3001, 7000, 7000, 20'000, 270'000}.at(random() % 9),
               most_elements);
  const auto count = static_cast<std::size_t>(n);
  hf::GraphBuilder g;
  size = g.param(n);
  factor = g.param(0.9F);
  Ints order(count);
  for (std::size_t i = 0; i < count; ++i) order[i] = static_cast<int>(i * 7 + 5);
  const auto indices = g.device_buffer(order);
  for (int i = 0; i < 4; ++i) {
    std::vector<float> values(count + 256);
    for (float& value : values) value = std::uniform_real_distribution(-1.0F, 1.0F)(random);
    buffers.push_back(g.device_buffer(values));
  }
  const auto slice = [&](std::size_t buffer) {
    return buffers[buffer % 4].slice(
        random() % 6 != 0 ? 0 : std::array{1U, 32U, 256U}.at(random() % 3), count);
  };
  // The nodes that first write it are never turned off, so it is never read undefined.
  auto scratch = g.scratch<float>(count);
  bool has_scratch = false;

  std::size_t last = 0;
  const auto add_node = [&](hf::GraphBuilder& to, unsigned choice) {
    std::mt19937 own(choice);
    const std::size_t out = (last + 1 + own() % 3) % 4;
    const std::size_t before = std::exchange(last, out);
    const auto kind = own() % 12;
    if (kind == 0) return nodes.push_back(to.fill(slice(out), factor));
    if (kind == 1) return nodes.push_back(to.copy(slice(out), slice(before)));
    if (kind == 2) {
      to.copy(scratch, slice(before));
      last = before;
      has_scratch = true;
      return;
    }
    if (kind == 3 && own() % 2 == 0) {
      return nodes.push_back(to.transform(slice(out), "[](float x, float a) { return x * a - 1; }",
                                          slice(before), factor));
    }
    if (kind == 6 && own() % 2 == 0) {
      const auto arrays = [length = n](float* x, float* y) { return Arrays{x, length, y}; };
      return nodes.push_back(to.kernel(kernels.module.kernel("through_struct"), hf::cover(n),
                                       hf::derive(arrays, slice(out), slice(before))));
    }
    if (kind == 5 && n >= 7000) {
      return nodes.push_back(to.kernel(kernels.module.kernel("by_columns"),
                                       {.grid = {40, 30}, .block = {4, 5}}, slice(out),
                                       slice(before), static_cast<int>(own() % 160), n));
    }
    if (kind == 4 &&
        n >= 200) {  // one thread of each group has its sum, which the next kernel needs
      const int group = std::array{32, 128}.at(own() % 2);
      const auto sums = slice(out);
      nodes.push_back(to.kernel(kernels.module.kernel("sums"), {.grid = n / 128, .block = 128},
                                sums, slice(before), slice(out + 1 + own() % 3), group));
      return nodes.push_back(to.kernel(kernels.module.kernel("squash"),
                                       {.grid = n / 128, .block = 128 / group}, sums, factor));
    }
    const RandomKernel& kernel = kernels.all[own() % kernels.all.size()];
    const RandomShape shape(own, kernel, n);
    const auto launch = [&](const auto& length) {
      const auto b = has_scratch && own() % 2 == 0 ? scratch : slice(out + 1 + own() % 3);
      nodes.push_back(to.kernel(kernels.module.kernel(kernel.name),
                                {.grid = shape.grid, .block = shape.block}, slice(out),
                                slice(before), b, indices, length, factor));
    };
    if (!kernel.takes_struct && shape.block.y == 1 && own() % 5 == 0) {
      return nodes.push_back(to.kernel(kernels.module.kernel(kernel.name),
                                       hf::cover(size, shape.block), slice(out), slice(before),
                                       slice(out + 1 + own() % 3), indices, size, factor));
    }
    kernel.takes_struct ? launch(RandomKernel::Size{0, n})
    : own() % 3 == 0    ? launch(size)
                        : launch(n);
  };
  const auto add_nodes = [&](hf::GraphBuilder& to) {
    for (auto left = 2 + random() % 5; left > 0; --left)
      add_node(to, static_cast<unsigned>(random()));
  };
  add_nodes(g);
  if (random() % 5 == 0) g.repeat(2, add_nodes);
  if (random() % 5 == 0) {  // the same few nodes over and over
    const std::size_t start = last;
    const std::mt19937 again = random;
    for (int round = 0; round < 4; ++round) {
      last = start;
      random = again;
      add_nodes(g);
    }
  }
  graph = g.build();
}

}  // namespace test
