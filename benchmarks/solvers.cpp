// Explicit solvers, written as they usually are: a launch for each step of each field.
#include "both_ways.hpp"
#include "halos.hpp"

namespace bench {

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
  WaveByHand expert(
      n, steps, launches_in(both.explain()),
      {noise(std::size_t{n} * n, 8), noise(std::size_t{n} * n, 9), noise(std::size_t{n} * n, 10)},
      noise(steps, 11));
  both.measure(report, "wave", 100, {hz},
               {{"expert: halos", [&] { expert.hand.run_graph(); },
                 [&] { return BothWays::is_close(expert.result, hz); }}});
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
  LineByHand expert(400, launches_in(both.explain()), noise(n, 12));
  both.measure(report, "line", 100, {a},
               {{"expert: halos", [&] { expert.hand.run_graph(); },
                 [&] { return BothWays::is_close(expert.result, a); }}});
}

void cube(Report& report) {
  BothWays both(R"(
    extern "C" __global__ void heat(float* out, const float* in, int n) {
      const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z;
      if (x < 1 || y < 1 || z < 1 || x > n - 2 || y > n - 2 || z > n - 2) return;
      const int i = (z * n + y) * n + x;
      out[i] = 0.4f * in[i] + 0.1f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n]);
    })");
  constexpr int n = 128;
  const std::vector<float> start = noise(std::size_t{n} * n * n, 14);
  const std::array grids{both.array(start), both.array(start)};
  BothWays::After last;
  for (std::size_t step = 0; step < 100; ++step)
    last = both.kernel(last, "heat", dim3(n / 32, n / 8, n), dim3(32, 8), grids.at(1 - step % 2),
                       grids.at(step % 2), n);
  both.measure(report, "cube", 100, {grids[0], grids[1]});
}

}  // namespace bench
