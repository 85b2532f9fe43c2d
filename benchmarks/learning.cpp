// Kernels as machine-learning code has them: run-time sizes, loops, helpers and shared memory.
#include "both_ways.hpp"

namespace bench {

void training(Report& report) {
  BothWays both(R"(
    __device__ float blend(float old, float now, float keep) { return keep * old + (1 - keep) * now; }
    #define EACH(i) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    extern "C" __global__ void clip(float* out, const float* gradient, float limit, int n) {
      EACH(i) out[i] = fminf(fmaxf(gradient[i], -limit), limit);
    }
    extern "C" __global__ void first_moment(float* m, const float* gradient, float keep, int n) { EACH(i) m[i] = blend(m[i], gradient[i], keep); }
    extern "C" __global__ void second_moment(float* v, const float* gradient, float keep, int n) {
      EACH(i) v[i] = blend(v[i], gradient[i] * gradient[i], keep);
    }
    extern "C" __global__ void update(float* w, const float* m, const float* v, float rate, float decay, int n) {
      EACH(i) w[i] -= rate * (m[i] / (sqrtf(v[i]) + 1e-8f) + decay * w[i]);
    })");
  std::vector<BothWays::Array> weights;
  std::array<std::vector<float>, 2> flat;  // all the weights, and all the gradients
  for (unsigned tensor = 0; tensor < 24; ++tensor) {
    const auto size = static_cast<std::size_t>(std::lround(100 * std::pow(1000, tensor / 23.0)));
    const auto n = static_cast<int>(size);
    const unsigned blocks = std::min(blocks_for(size), 128U);
    const auto clipped = both.scratch(size);
    const auto m = both.array(std::vector<float>(size));
    const auto v = both.array(std::vector<float>(size));
    weights.push_back(both.array(noise(size, tensor)));
    for (const unsigned i : {0U, 1U})
      std::ranges::copy(noise(size, 24 * i + tensor), std::back_inserter(flat.at(i)));
    auto last = both.kernel({}, "clip", blocks, 256, clipped, both.array(noise(size, 24 + tensor)),
                            0.9F, n);
    last = {both.kernel(last, "first_moment", blocks, 256, m, clipped, 0.9F, n)[0],
            both.kernel(last, "second_moment", blocks, 256, v, clipped, 0.999F, n)[0]};
    both.kernel(last, "update", blocks, 256, weights.back(), m, v, 1e-3F, 0.01F, n);
  }

  const RawModule fused(R"(
    extern "C" __global__ void step(float* w, float* m, float* v, const float* gradient, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i >= n) return;
      const float g = fminf(fmaxf(gradient[i], -0.9f), 0.9f), old = w[i];
      const float first = 0.9f * m[i] + (1 - 0.9f) * g, second = 0.999f * v[i] + (1 - 0.999f) * (g * g);
      m[i] = first, v[i] = second, w[i] = old - 1e-3f * (first / (sqrtf(second) + 1e-8f) + 0.01f * old);
    })");
  ByHand expert;
  const std::vector<float> zeros(flat[0].size());
  float* const all = expert.device(flat[0]);
  expert.kernel({}, fused["step"], blocks_for(zeros.size()), 256, all, expert.device(zeros),
                expert.device(zeros), expert.device(flat[1]), static_cast<int>(zeros.size()));
  both.measure(report, "training", 400, weights,
               {{"expert: one flat kernel", [&] { expert.run_graph(); },
                 [&] {
                   return BothWays::is_close(all + zeros.size() - weights.back().buffer.size(),
                                             weights.back());
                 }}});
}

void rows(Report& report) {
  BothWays both(R"(
    #define COLUMNS(j) for (int j = threadIdx.x; j < width; j += blockDim.x)
    #define AT(j) (blockIdx.x * width + j)
    template <class Combine> __device__ float across_block(float x, Combine combine) {
      __shared__ float partial[256];
      partial[threadIdx.x] = x;
      for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] = combine(partial[threadIdx.x], partial[threadIdx.x + half]);
      }
      __syncthreads();
      return partial[0];
    }
    extern "C" __global__ void row_max(float* out, const float* x, int width) {
      float most = -1e30f;
      COLUMNS(j) most = fmaxf(most, x[AT(j)]);
      most = across_block(most, [](float a, float b) { return fmaxf(a, b); });
      if (threadIdx.x == 0) out[blockIdx.x] = most;
    }
    extern "C" __global__ void row_sum(float* out, const float* x, int squares, int width) {
      float sum = 0;
      COLUMNS(j) sum += squares ? x[AT(j)] * x[AT(j)] : x[AT(j)];
      sum = across_block(sum, [](float a, float b) { return a + b; });
      if (threadIdx.x == 0) out[blockIdx.x] = sum;
    }
    extern "C" __global__ void exponentiate(float* x, const float* most, int width) { COLUMNS(j) x[AT(j)] = expf(x[AT(j)] - most[blockIdx.x]); }
    extern "C" __global__ void divide(float* x, const float* sum, int width) { COLUMNS(j) x[AT(j)] /= sum[blockIdx.x]; }
    extern "C" __global__ void centre(float* x, const float* sum, int width) { COLUMNS(j) x[AT(j)] -= sum[blockIdx.x] / width; }
    extern "C" __global__ void rescale(float* x, const float* squares, const float* gain, int width) {
      COLUMNS(j) x[AT(j)] *= gain[j] * rsqrtf(squares[blockIdx.x] / width + 1e-12f);
    })");
  constexpr unsigned height = 64;
  constexpr int width = 768;
  const auto x = both.array(noise(std::size_t{height} * width, 5));
  const auto gain = both.array(noise(width, 6));
  const auto each = both.scratch(height);
  BothWays::After last;
  const auto add = [&](const char* name, const auto&... arguments) {
    last = both.kernel(last, name, height, 256, arguments..., width);
  };
  for (int layer = 0; layer < 8; ++layer) {
    add("row_max", each, x);
    add("exponentiate", x, each);
    add("row_sum", each, x, 0);
    add("divide", x, each);
    add("row_sum", each, x, 0);
    add("centre", x, each);
    add("row_sum", each, x, 1);
    add("rescale", x, each, gain);
  }
  both.measure(report, "rows", 400, {x});
}

}  // namespace bench
