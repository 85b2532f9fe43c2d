// Ten Runge-Kutta steps of y' = y - y^3, as 80 element-wise operations.
#include "by_hand.hpp"

namespace bench {
namespace {

constexpr std::size_t n = 4096;
constexpr int steps = 10;
constexpr float h = 0.05F;

constexpr const char* source = R"(
  #define I (blockIdx.x * blockDim.x + threadIdx.x)
  __device__ float f(float y) { return y - y * y * y; }
  extern "C" __global__ void slope(float* k, const float* y) { k[I] = f(y[I]); }
  extern "C" __global__ void advance(float* t, const float* y, const float* k, float h) { t[I] = y[I] + h * k[I]; }
  extern "C" __global__ void combine(float* out, const float* y, const float* k1, const float* k2,
                                     const float* k3, const float* k4, float sixth) {
    out[I] = y[I] + sixth * (k1[I] + 2 * k2[I] + 2 * k3[I] + k4[I]);
  }
  extern "C" __global__ void fused(float* out, const float* start, float h) {
    float y = start[I];
    for (int step = 0; step < 10; ++step) {
      const float k1 = f(y), k2 = f(y + h / 2 * k1), k3 = f(y + h / 2 * k2), k4 = f(y + h * k3);
      y += h / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
    }
    out[I] = y;
  })";

/// The method, for any kind of array and any way to add its three operations.
template <class Array, class Slope, class Advance, class Combine>
void integrate(Array from, const Array& y, const Array& t, std::array<Array, 4> k, Slope slope,
               Advance advance, Combine combine) {
  for (int step = 0; step < steps; ++step, from = y) {
    slope(k[0], from);
    for (std::size_t stage = 1; stage < 4; ++stage) {
      advance(t, from, k.at(stage - 1), stage < 3 ? h / 2 : h);
      slope(k.at(stage), t);
    }
    combine(y, from, k[0], k[1], k[2], k[3], h / 6);
  }
}

Way with_holdfast(const Report& report, const std::string& name, const std::vector<float>& start,
                  const std::vector<double>& expected, bool transforms) {
  const hf::Module module = hf::compile(source);
  hf::GraphBuilder g;
  const auto operation = [&](const char* kernel, const char* lambda) {
    return [&, kernel, lambda](const auto& out, const auto&... in) {
      transforms ? g.transform(out, lambda, in...)
                 : g.kernel(module.kernel(kernel), hf::cover(n), out, in...);
    };
  };
  const auto y = g.device_buffer<float>(n);
  const auto scratch = [&] { return g.scratch<float>(n); };
  integrate(g.device_buffer(start), y, scratch(), {scratch(), scratch(), scratch(), scratch()},
            operation("slope", "[](float y) { return y - y * y * y; }"),
            operation("advance", "[](float y, float k, float h) { return y + h * k; }"),
            operation("combine",
                      "[](float y, float a, float b, float c, float d, float s) { return y + s * "
                      "(a + 2 * b + 2 * c + d); }"));
  const auto out = g.download(y);
  const auto exec = std::make_shared<hf::GraphExec>(report.instantiate(g));
  return {name, [exec] { exec->run(); },
          [exec, out, &expected] { return close(exec->read(out), expected); }};
}

}  // namespace

void rk4(Report& report) {
  const std::vector<float> start = noise(n, 2);
  std::vector<double> expected(start.begin(), start.end());
  const auto f = [](double y) { return y - y * y * y; };
  for (double& y : expected) {
    for (int step = 0; step < steps; ++step) {
      const double k1 = f(y);
      const double k2 = f(y + h / 2 * k1);
      const double k3 = f(y + h / 2 * k2);
      y += h / 6 * (k1 + 2 * k2 + 2 * k3 + f(y + h * k3));
    }
  }

  const RawModule raw(source);
  ByHand hand;
  std::vector<ByHand::Node> last;
  const auto operation = [&](const char* kernel) {
    return [&, kernel](auto... arguments) {
      last = {hand.kernel(last, raw[kernel], blocks_for(n), 256, arguments...)};
    };
  };
  const auto array = [&] { return hand.device<float>(n); };
  float* const y = array();
  integrate(hand.device(start), y, array(), {array(), array(), array(), array()},
            operation("slope"), operation("advance"), operation("combine"));
  auto* const result = hand.pinned<float>(n);
  hand.copy(last, result, y, n * sizeof(float));

  ByHand fused;
  auto* const fused_y = fused.device<float>(n);
  auto* const fused_result = fused.pinned<float>(n);
  fused.copy({fused.kernel({}, raw["fused"], blocks_for(n), 256, fused_y, fused.device(start), h)},
             fused_result, fused_y, n * sizeof(float));

  ByHand direct;  // the least that this work can be: one kernel, which stores to the host itself
  auto* const direct_result = direct.pinned<float>(n);
  direct.kernel({}, raw["fused"], blocks_for(n), 256, direct_result, direct.device(start), h);

  auto ways = hand.ways([&] { return close({result, n}, expected); });
  ways.push_back(with_holdfast(report, "holdfast", start, expected, false));
  ways.push_back(with_holdfast(report, "holdfast, transform", start, expected, true));
  ways.push_back({"expert: fused", [&] { fused.run_graph(); },
                  [&] { return close({fused_result, n}, expected); }});
  ways.push_back({"expert: fused, no copy", [&] { direct.run_graph(); },
                  [&] { return close({direct_result, n}, expected); }});
  report.measure("rk4", 1000, ways);
}

}  // namespace bench
