// The classic launch-bound programs, written as they usually are: no const, and no thought of
// fusion.
#include "both_ways.hpp"

namespace bench {

void sweep(Report& report) {
  BothWays both(R"(
    extern "C" __global__ void pivot(float* factors, float* a, int n, int step) {
      const int row = step + 1 + blockIdx.x * blockDim.x + threadIdx.x;
      if (row >= n) return;
      factors[row] = a[row * n + step] / a[step * n + step];
    }
    extern "C" __global__ void eliminate(float* a, float* factors, int n, int step) {
      const int row = step + 1 + blockIdx.x * blockDim.x + threadIdx.x;
      const int column = step + blockIdx.y * blockDim.y + threadIdx.y;
      if (row >= n || column >= n) return;
      a[row * n + column] -= factors[row] * a[step * n + column];
    })");
  constexpr int n = 256;
  std::vector<float> start = noise(std::size_t{n} * n, 7);
  for (std::size_t i = 0; i < n; ++i) start[i * n + i] = n;
  const auto a = both.array(start);
  const auto factors = both.scratch(n);
  auto last = both.copy({}, a, both.array(start));
  for (int step = 0; step + 1 < n; ++step) {
    last = both.kernel(last, "pivot", 1, n, factors, a, n, step);
    last = both.kernel(last, "eliminate", dim3(n / 4, n / 4), dim3(4, 4), a, factors, n, step);
  }
  both.measure(report, "sweep", 100, {a});
}

void wave(Report& report) {
  BothWays both(R"(
    #define CELL const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * n + x; \
      if (x >= n || y >= n) return;
    extern "C" __global__ void step_ey(float* ey, float* hz, float* source, int n, int step) {
      CELL
      ey[i] = y == 0 ? source[step] : ey[i] - 0.5f * (hz[i] - hz[i - n]);
    }
    extern "C" __global__ void step_ex(float* ex, float* hz, int n) {
      CELL
      if (x > 0) ex[i] -= 0.5f * (hz[i] - hz[i - 1]);
    }
    extern "C" __global__ void step_hz(float* hz, float* ex, float* ey, int n) {
      CELL
      if (x < n - 1 && y < n - 1) hz[i] -= 0.7f * (ex[i + 1] - ex[i] + ey[i + n] - ey[i]);
    })");
  constexpr int n = 512;
  constexpr int steps = 200;
  const auto field = [&](unsigned seed) { return both.array(noise(std::size_t{n} * n, seed)); };
  const auto [ex, ey, hz] = std::array{field(8), field(9), field(10)};
  const auto source = both.array(noise(steps, 11));
  BothWays::After last;
  const auto add = [&](const char* name, const auto&... arguments) {
    return both.kernel(last, name, dim3(n / 32, n / 8), dim3(32, 8), arguments...);
  };
  for (int step = 0; step < steps; ++step) {
    last = {add("step_ey", ey, hz, source, n, step)[0], add("step_ex", ex, hz, n)[0]};
    last = add("step_hz", hz, ex, ey, n);
  }
  both.measure(report, "wave", 100, {hz});
}

void line(Report& report) {
  BothWays both(R"(
    extern "C" __global__ void average(float* b, float* a, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i > 0 && i < n - 1) b[i] = 0.33333f * (a[i - 1] + a[i] + a[i + 1]);
    }
    extern "C" __global__ void copy_back(float* a, float* b, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i > 0 && i < n - 1) a[i] = b[i];
    })");
  constexpr int n = 4096;
  const auto a = both.array(noise(n, 12));
  const auto b = both.array(noise(n, 13));
  BothWays::After last;
  for (int step = 0; step < 400; ++step) {
    last = both.kernel(last, "average", blocks_for(n), 256, b, a, n);
    last = both.kernel(last, "copy_back", blocks_for(n), 256, a, b, n);
  }
  both.measure(report, "line", 100, {a});
}

}  // namespace bench
