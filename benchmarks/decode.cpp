// One step of a language model's shape: a token in, 24 layers of 10 kernels, a token out.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "by_hand.hpp"

namespace bench {
namespace {

constexpr std::size_t width = 1024;
constexpr std::size_t layers = 24;
constexpr std::size_t matrix = width * width;
constexpr int token = 17;

constexpr const char* source = R"(
  constexpr int width = 1024;
  #define I (blockIdx.x * blockDim.x + threadIdx.x)
  __device__ float warp_sum(float x) {
    for (int lanes = 16; lanes > 0; lanes /= 2) x += __shfl_xor_sync(~0u, x, lanes);
    return x;
  }
  extern "C" __global__ void embed(float* x, const float* table, const int* token) { x[I] = table[*token * width + I]; }
  extern "C" __global__ void normalise(float* out, const float* x) {
    __shared__ float sums[32];
    const float mine = x[threadIdx.x], sum = warp_sum(mine * mine);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
    __syncthreads();
    out[threadIdx.x] = mine * rsqrtf(warp_sum(sums[threadIdx.x % 32]) / width + 1e-6f);
  }
  extern "C" __global__ void multiply(float* __restrict__ out, const float* __restrict__ weights, const float* __restrict__ x) {
    const float4* row = reinterpret_cast<const float4*>(weights + I / 32 * width);
    float sum = 0;
    #pragma unroll
    for (int j = 0; j < width / 128; ++j) {
      const float4 a = row[j * 32 + I % 32], b = reinterpret_cast<const float4*>(x)[j * 32 + I % 32];
      sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    }
    sum = warp_sum(sum);
    if (I % 32 == 0) out[I / 32] = sum;
  }
  extern "C" __global__ void rotate(float* x, int position) { x[I] *= cospif(position * (I % 16) / 64.0f); }
  extern "C" __global__ void silu(float* x) { x[I] /= 1 + expf(-x[I]); }
  extern "C" __global__ void add(float* x, const float* y) { x[I] += y[I]; }
  extern "C" __global__ void arg_max(int* out, const float* x) {
    __shared__ int best[width];
    const int i = threadIdx.x;
    best[i] = i;
    for (int half = width / 2; half > 0; half /= 2) {
      __syncthreads();
      if (i < half && x[best[i + half]] > x[best[i]]) best[i] = best[i + half];
    }
    if (i == 0) *out = best[0];
  })";

/// The model, for any kind of array. `add(kernel, blocks, threads, arguments...)` adds a kernel.
template <class Array, class Weights, class Position, class Add>
void run_layers(const Array& x, const Array& a, const Array& b, Weights weights,
                const Position& position, Add add) {
  const auto multiply = [&](const Array& out, std::size_t which, const Array& in) {
    add("multiply", width / 8, 256, out, weights(which), in);
  };
  for (std::size_t layer = 0; layer < layers; ++layer) {
    for (const std::size_t first : {4 * layer, 4 * layer + 2}) {
      add("normalise", 1, width, a, x);
      multiply(b, first, a);
      first % 4 == 0 ? add("rotate", 4, 256, b, position) : add("silu", 4, 256, b);
      multiply(a, first + 1, b);
      add("add", 4, 256, x, a);
    }
  }
}

std::vector<double> on_cpu(const std::vector<float>& weights, int position) {
  const auto multiply = [&](std::size_t which, const std::vector<double>& in) {
    std::vector<double> out(width);
    for (std::size_t i = 0; i < width; ++i)
      out[i] = std::inner_product(in.begin(), in.end(), &weights[which * matrix + i * width], 0.0);
    return out;
  };
  std::vector<double> x(&weights[token * width], &weights[(token + 1) * width]);
  for (std::size_t first = 0; first < 4 * layers; first += 2) {
    std::vector<double> a = x;
    const double scale =
        1 / std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / width + 1e-6);
    for (double& value : a) value *= scale;
    std::vector<double> b = multiply(first, a);
    for (std::size_t i = 0; i < width; ++i) {
      b[i] *= first % 4 == 0 ? std::cos(M_PI * position * static_cast<double>(i % 16) / 64)
                             : 1 / (1 + std::exp(-b[i]));
    }
    std::ranges::transform(x, multiply(first + 1, b), x.begin(), std::plus{});
  }
  return x;
}

bool is_right(const std::vector<float>& weights, int position, int chosen,
              std::span<const float> x) {
  return close(x, on_cpu(weights, position), 1e-3) &&
         chosen == std::ranges::max_element(x) - x.begin();
}

/// Each run advances `position`.
std::vector<Way> write_by_hand(ByHand& hand, const RawModule& raw,
                               const std::vector<float>& weights, int& position) {
  std::vector<ByHand::Node> rotations;
  const float* const raw_weights = hand.device(weights);
  auto* const raw_x = hand.device<float>(width);
  auto* const raw_token = hand.device<int>(1);
  auto* const tokens = hand.pinned<int>(2);
  std::vector last{hand.copy({}, raw_token, tokens, sizeof(int))};
  const auto add_raw = [&](const char* name, unsigned blocks, unsigned threads, auto... arguments) {
    last = {hand.kernel(last, raw[name], blocks, threads, arguments...)};
    if (std::string_view(name) == "rotate") rotations.push_back(last[0]);
  };
  add_raw("embed", 4, 256, raw_x, raw_weights, raw_token);
  run_layers(
      raw_x, hand.device<float>(width), hand.device<float>(width),
      [&](std::size_t i) { return raw_weights + i * matrix; }, 0, add_raw);
  add_raw("arg_max", 1, width, raw_token, raw_x);
  hand.copy(last, tokens + 1, raw_token, sizeof(int));

  return hand.ways(
      [&weights, &position, raw_x, tokens] {
        std::vector<float> got(width);
        check(cudaMemcpy(got.data(), raw_x, width * sizeof(float), cudaMemcpyDefault));
        return is_right(weights, position, tokens[1], got);
      },
      [&hand, &position, tokens, rotations](bool in_graph) {
        tokens[0] = token;
        ++position;
        for (ByHand::Node node : rotations) hand.set_argument(node, 1, position, in_graph);
      });
}

}  // namespace

void decode(Report& report) {
  const std::vector<float> weights = noise(4 * layers * matrix, 3, 0.05F);
  int position = 0;
  const RawModule raw(source);
  ByHand hand;
  std::vector<Way> ways = write_by_hand(hand, raw, weights, position);

  const hf::Module module = hf::compile(source);
  hf::GraphBuilder g;
  const auto shared = hf::DeviceMemory<const float>::copy_of(weights);
  const auto x = g.device_buffer<float>(width);
  const auto at = g.param(0);
  const auto in = g.upload({0});
  const auto add = [&](const char* name, unsigned blocks, unsigned threads,
                       const auto&... arguments) {
    g.kernel(module.kernel(name), {.grid = blocks, .block = threads}, arguments...);
  };
  add("embed", 4, 256, x, shared, in);
  run_layers(
      x, g.scratch<float>(width), g.scratch<float>(width),
      [&](std::size_t i) { return shared.slice(i * matrix, matrix); }, at, add);
  add("arg_max", 1, width, in, x);
  const auto out = g.download(in);
  hf::GraphExec exec = report.instantiate(g);

  ways.push_back({"holdfast",
                  [&] {
                    exec.write(in, {token});
                    exec.set(at, ++position);
                    exec.run();
                  },
                  [&] { return is_right(weights, position, exec.read(out)[0], exec.read(x)); }});
  std::optional<RawModule> waiting;
  ByHand expert(true);
  if (has_programmatic_edges()) {
    ways.push_back(
        write_by_hand(expert, waiting.emplace(with_waits(source).c_str()), weights, position)[0]);
    ways.back().name = "expert: programmatic";
  }
  report.measure("decode", 300, ways);
}

}  // namespace bench
