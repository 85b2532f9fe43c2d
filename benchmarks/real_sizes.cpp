// Programs whose time is inside their kernels, written as people do: no const and no __restrict__.
#include "both_ways.hpp"

namespace bench {

void pivots(Report& report) {
  for (const int n : {256, 2048}) {
    BothWays both(R"(
extern "C" __global__ void relax(float* d, int n, int via) {
  const int to = blockIdx.x * blockDim.x + threadIdx.x, from = blockIdx.y * blockDim.y + threadIdx.y;
  if (from >= n || to >= n) return;
  const float detour = d[from * n + via] + d[via * n + to];
  if (detour < d[from * n + to]) d[from * n + to] = detour;
})");
    const auto side = static_cast<unsigned>(n);
    std::vector<float> start = noise(std::size_t{side} * side, 11);
    for (std::size_t i = 0; i < start.size(); ++i)
      start[i] = i % (side + 1) == 0 ? 0 : 1.01F + start[i];
    const auto d = both.array(start);
    auto last = both.copy({}, d, both.array(start));
    for (int via = 0; via < n; ++via)
      last = both.kernel(last, "relax", dim3(side / 32, side / 8), dim3(32, 8), d, n, via);
    both.measure(report, "pivots " + std::to_string(n), n > 1000 ? 10 : 100, {d});
  }
}

void lattice(Report& report) {
  constexpr int steps = 100;
  for (const int n : {256, 1024}) {
    BothWays both(R"(
extern "C" __global__ void stream_and_relax(float* to, float* from, float* energy, int n, int step) {
  constexpr int dx[] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, dy[] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
  __shared__ float partial[256];
  const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
  float f[9], density = 0, u = 0, v = 0;
  for (int i = 0; i < 9; ++i) {
    f[i] = from[(i * n + (y - dy[i] + n) % n) * n + (x - dx[i] + n) % n];
    density += f[i], u += dx[i] * f[i], v += dy[i] * f[i];
  }
  u /= density, v /= density;
  for (int i = 0; i < 9; ++i) {
    const float weight = i == 0 ? 4.f / 9 : i < 5 ? 1.f / 9 : 1.f / 36, along = 3 * (dx[i] * u + dy[i] * v);
    const float rest = weight * density * (1 + along + 0.5f * along * along - 1.5f * (u * u + v * v));
    to[(i * n + y) * n + x] = f[i] + 1.2f * (rest - f[i]);
  }
  const int own = threadIdx.y * 32 + threadIdx.x;
  partial[own] = u * u + v * v;
  for (int half = 128; half > 0; half /= 2) {
    __syncthreads();
    if (own < half) partial[own] += partial[own + half];
  }
  if (own == 0) energy[(step * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x] = partial[0];
})");
    const auto side = static_cast<unsigned>(n);
    std::vector<float> start = noise(std::size_t{9} * side * side, 12, 0.01F);
    for (float& value : start) value += 0.11F;
    auto from = both.array(start), to = both.array(start);
    const auto energy = both.array(std::vector<float>(std::size_t{steps} * side * side / 256));
    BothWays::After last;
    for (int step = 0; step < steps; ++step, std::swap(from, to))
      last = both.kernel(last, "stream_and_relax", dim3(side / 32, side / 8), dim3(32, 8), to, from,
                         energy, n, step);
    both.measure(report, "lattice " + std::to_string(n), 40, {from, energy});
  }
}

void columns(Report& report) {
  constexpr int n = 512;
  BothWays both(R"(
extern "C" __global__ void length(float* lengths, float* a, int n, int k) {
  lengths[k] = 0;
  for (int row = 0; row < n; ++row) lengths[k] += a[row * n + k] * a[row * n + k];
}
extern "C" __global__ void normalise(float* unit, float* a, float* lengths, int n, int k) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < n) unit[row] = a[row * n + k] /= sqrtf(lengths[k]);
}
extern "C" __global__ void project(float* a, float* unit, float* dots, int n, int k) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column <= k || column >= n) return;
  dots[column] = 0;
  for (int row = 0; row < n; ++row) dots[column] += unit[row] * a[row * n + column];
  for (int row = 0; row < n; ++row) a[row * n + column] -= dots[column] * unit[row];
})");
  const std::vector<float> start = noise(std::size_t{n} * n, 13), zeros(n);
  const auto a = both.array(start);
  const auto lengths = both.array(zeros), unit = both.array(zeros), dots = both.array(zeros);
  auto last = both.copy({}, a, both.array(start));
  for (int k = 0; k < n; ++k) {
    last = both.kernel(last, "length", 1, 1, lengths, a, n, k);
    last = both.kernel(last, "normalise", n / 256, 256, unit, a, lengths, n, k);
    last = both.kernel(last, "project", n / 256, 256, a, unit, dots, n, k);
  }
  both.measure(report, "columns", 5, {a});
}

void large_kernels(Report& report) {
  constexpr int n = 4096;
  constexpr const char* source = R"(
extern "C" __global__ void saxpy(float* y, float* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n * n) y[i] = 0.01f * x[i] + y[i];
}
extern "C" __global__ void strided(float* y, float* x, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n * n; i += gridDim.x * blockDim.x) y[i] = 0.01f * x[i] + y[i];
}
extern "C" __global__ void blur(float* y, float* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, row = i / n, column = i % n;
  if (row > 0 && row < n - 1 && column > 0 && column < n - 1) y[i] = (x[i - 1] + x[i + 1] + x[i - n] + x[i + n]) / 4;
})";
  const std::vector<float> start = noise(std::size_t{n} * n, 14);
  for (const char* name : {"saxpy", "strided", "blur"}) {
    BothWays both(source);
    const auto y = both.array(start);
    both.kernel({}, name, n * n / 256, 256, y, both.array(start), n);
    both.measure(report, std::string("one large ") + name, 100, {y});
  }
}

}  // namespace bench
