// Conjugate gradients on a 128 x 128 grid: small kernels with reductions between them.
#include <numeric>

#include "by_hand.hpp"

namespace bench {
namespace {

constexpr std::size_t side = 128;
constexpr std::size_t n = side * side;
constexpr std::size_t iterations = 50;

constexpr const char* source = R"(
  constexpr int side = 128, n = side * side;
  #define I int(blockIdx.x * blockDim.x + threadIdx.x)
  __device__ float warp_sum(float x) {
    for (int lanes = 16; lanes > 0; lanes /= 2) x += __shfl_xor_sync(~0u, x, lanes);
    return x;
  }
  __device__ void accumulate(float* total, float x) {
    __shared__ float sums[8];
    x = warp_sum(x);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = x;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    x = warp_sum(threadIdx.x < 8 ? sums[threadIdx.x] : 0);
    if (threadIdx.x == 0) atomicAdd(total, x);
  }
  extern "C" __global__ void start(float* x, float* r, float* p, float* rr, const float* b) {
    x[I] = 0, r[I] = p[I] = b[I];
    accumulate(rr, b[I] * b[I]);
  }
  extern "C" __global__ void apply(float* ap, float* pap, const float* p) {
    const float y = 4.1f * p[I] - p[(I + 1) % n] - p[(I + n - 1) % n] - p[(I + side) % n] - p[(I + n - side) % n];
    ap[I] = y;
    accumulate(pap, p[I] * y);
  }
  extern "C" __global__ void descend(float* x, float* r, float* next, const float* p, const float* ap, const float* rr, const float* pap) {
    const float alpha = *rr / *pap, residual = r[I] - alpha * ap[I];
    x[I] += alpha * p[I], r[I] = residual;
    accumulate(next, residual * residual);
  }
  extern "C" __global__ void turn(float* p, const float* r, const float* next, const float* rr) { p[I] = r[I] + *next / *rr * p[I]; }
)";

std::vector<double> on_cpu(const std::vector<float>& b) {
  std::vector<double> x(n);
  std::vector<double> r(b.begin(), b.end());
  std::vector<double> p = r;
  std::vector<double> ap(n);
  const auto dot = [](const auto& u, const auto& v) {
    return std::inner_product(u.begin(), u.end(), v.begin(), 0.0);
  };
  for (std::size_t iteration = 0; iteration < iterations; ++iteration) {
    for (std::size_t i = 0; i < n; ++i) {
      ap[i] = 4.1 * p[i] - p[(i + 1) % n] - p[(i + n - 1) % n] - p[(i + side) % n] -
              p[(i + n - side) % n];
    }
    const double rr = dot(r, r);
    const double alpha = rr / dot(p, ap);
    for (std::size_t i = 0; i < n; ++i) x[i] += alpha * p[i], r[i] -= alpha * ap[i];
    const double beta = dot(r, r) / rr;
    for (std::size_t i = 0; i < n; ++i) p[i] = r[i] + beta * p[i];
  }
  return x;
}

/// Returns where the solution arrives. `in_line` puts the memsets in the chain of kernels, not
/// beside it.
const float* write_by_hand(ByHand& hand, const RawModule& raw, const std::vector<float>& b,
                           bool in_line) {
  const auto vector = [&] { return hand.device<float>(n); };
  const auto [x, r, p, ap] = std::array{vector(), vector(), vector(), vector()};
  const std::array rr{hand.device<float>(1), hand.device<float>(1)};
  auto* const pap = hand.device<float>(1);
  const auto kernel = [&](ByHand::After after, const char* name, auto... arguments) {
    return hand.kernel(after, raw[name], blocks_for(n), 256, arguments...);
  };
  using Nodes = std::vector<ByHand::Node>;
  ByHand::Node turned = kernel({hand.zero({}, rr[0], 4)}, "start", x, r, p, rr[0], hand.device(b));
  Nodes descended;
  for (std::size_t i = 0; i < iterations; ++i) {
    float* const old = rr.at(i % 2);
    float* const next = rr.at(1 - i % 2);
    ByHand::Node zeroed = hand.zero(in_line ? Nodes{turned} : descended, pap, 4);
    ByHand::Node applied =
        kernel(in_line ? Nodes{zeroed} : Nodes{turned, zeroed}, "apply", ap, pap, p);
    zeroed = hand.zero(in_line ? Nodes{applied} : i > 0 ? Nodes{turned} : Nodes{}, next, 4);
    descended = {kernel(in_line ? Nodes{zeroed} : Nodes{applied, zeroed}, "descend", x, r, next, p,
                        ap, old, pap)};
    turned = kernel(descended, "turn", p, r, next, old);
  }
  auto* const result = hand.pinned<float>(n);
  hand.copy(in_line ? Nodes{turned} : descended, result, x, n * sizeof(float));
  return result;
}

}  // namespace

void cg(Report& report) {
  const std::vector<float> b = noise(n, 4);
  const std::vector<double> expected = on_cpu(b);

  const RawModule raw(source);
  ByHand hand;
  ByHand in_line;
  const float* const result = write_by_hand(hand, raw, b, false);
  const float* const in_line_result = write_by_hand(in_line, raw, b, true);

  const hf::Module module = hf::compile(source);
  hf::GraphBuilder g;
  const auto vector = [&] { return g.device_buffer<float>(n); };
  const auto [x, r, p, ap] = std::array{vector(), vector(), vector(), vector()};
  const std::array rr{g.device_buffer<float>(1), g.device_buffer<float>(1)};
  const auto pap = g.device_buffer<float>(1);
  g.fill(rr[0], 0);
  g.kernel(module.kernel("start"), hf::cover(n), x, r, p, rr[0], g.device_buffer(b));
  for (std::size_t i = 0; i < iterations; ++i) {
    const auto& old = rr.at(i % 2);
    const auto& next = rr.at(1 - i % 2);
    g.fill(pap, 0);
    g.kernel(module.kernel("apply"), hf::cover(n), ap, pap, p);
    g.fill(next, 0);
    g.kernel(module.kernel("descend"), hf::cover(n), x, r, next, p, ap, old, pap);
    g.kernel(module.kernel("turn"), hf::cover(n), p, r, next, old);
  }
  const auto out = g.download(x);
  hf::GraphExec exec = report.instantiate(g);

  auto ways = hand.ways([&] { return close({result, n}, expected, 1e-3); });
  ways.push_back({"hand-written, in one line", [&] { in_line.run_graph(); },
                  [&] { return close({in_line_result, n}, expected, 1e-3); }});
  ways.push_back({"holdfast", [&] { exec.run(); },
                  [&exec, out, &expected] { return close(exec.read(out), expected, 1e-3); }});
  report.measure("cg", 400, ways);
}

}  // namespace bench
