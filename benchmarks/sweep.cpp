// A classic launch-bound program, written as it usually is: no const, and no thought of fusion.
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

}  // namespace bench
