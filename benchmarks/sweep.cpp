// A classic launch-bound program, written as it usually is: no const, and no thought of fusion.
#include "both_ways.hpp"

namespace bench {
namespace {

void eliminate(Report& report, const std::string& name, int n, int rounds) {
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
  const auto side = static_cast<unsigned>(n);
  std::vector<float> start = noise(std::size_t{side} * side, 7);
  for (std::size_t i = 0; i < side; ++i) start[i * side + i] = static_cast<float>(n);
  const auto a = both.array(start);
  const auto factors = both.scratch(side);
  auto last = both.copy({}, a, both.array(start));
  for (int step = 0; step + 1 < n; ++step) {
    last = both.kernel(last, "pivot", 1, side, factors, a, n, step);
    last =
        both.kernel(last, "eliminate", dim3(side / 4, side / 4), dim3(4, 4), a, factors, n, step);
  }
  both.measure(report, name, rounds, {a});
}

}  // namespace

void sweep(Report& report) { eliminate(report, "sweep", 256, 100); }

void big_sweep(Report& report) { eliminate(report, "big-sweep", 1024, 20); }

}  // namespace bench
