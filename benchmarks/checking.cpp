// How long check() takes on 1,000 kernel nodes, no two alike. Needs no GPU.
#include "harness.hpp"

namespace bench {

void checking(Report& report) {
  const hf::Module module = hf::compile(R"(
    #define X int(blockIdx.x * blockDim.x + threadIdx.x)
    #define KERNEL(name) __global__ void name(float* out, const float* in, int n)
    KERNEL(scale) { for (int i = X + blockIdx.y * n; i < (blockIdx.y + 1) * n; i += gridDim.x * blockDim.x) out[i] = 2 * in[i]; }
    KERNEL(product) { float sum = 0; for (int k = 0; X < n && k < n; ++k) sum += in[blockIdx.y * n + k] * in[k * n + X]; if (X < n) out[blockIdx.y * n + X] = sum; }
    KERNEL(shuffle) { const int i = X + blockIdx.y * n; if (X < n) out[i] = in[(i ^ i >> 3) % (n * n)]; })");
  for (const std::string name : {"scale", "product", "shuffle"}) {
    hf::GraphBuilder g;
    const std::array buffers{g.device_buffer<float>(1U << 22U), g.device_buffer<float>(1U << 22U)};
    for (std::size_t n = 1000; n < 2000; ++n) {
      g.kernel(module.kernel(name), hf::cover({n, n}), buffers.at(n % 2).first(n * n),
               buffers.at(1 - n % 2).first(n * n), n);
    }
    const hf::Graph graph = g.build();
    std::size_t findings = 0;
    report.measure(
        "checking " + name, 3,
        {{"check()", [&] { findings = graph.check().size(); }, [&] { return findings == 0; }}});
  }
}

}  // namespace bench
