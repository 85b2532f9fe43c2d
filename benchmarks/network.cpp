// A bitonic sorting network, with a launch for each round.
#include "both_ways.hpp"

namespace bench {

void network(Report& report) {
  for (const int n : {1 << 16, 1 << 24}) {
    BothWays both(R"(
      extern "C" __global__ void exchange(float* values, int run, int gap) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x, partner = i ^ gap;
        if (partner < i) return;
        const float own = values[i], other = values[partner];
        if ((own > other) == ((i & run) == 0)) values[i] = other, values[partner] = own;
      })");
    const auto count = static_cast<std::size_t>(n);
    const std::vector<float> start = noise(count, 8);
    const auto values = both.array(start);
    auto last = both.copy({}, values, both.array(start));
    for (int run = 2; run <= n; run *= 2) {
      for (int gap = run / 2; gap > 0; gap /= 2)
        last = both.kernel(last, "exchange", blocks_for(count), 256, values, run, gap);
    }
    both.measure(report, "network " + std::to_string(n), n > 1 << 20 ? 20 : 100, {values});
  }
}

}  // namespace bench
