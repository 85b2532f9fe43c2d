// What an array library launches for `x = (x * y + z * w) * (x * y - w)`: a kernel for each
// operator, and a temporary for each result.
#include "both_ways.hpp"

namespace bench {

void expressions(Report& report) {
  for (const int n : {1 << 14, 1 << 18, 1 << 22}) {
    BothWays both(R"(
      #define OPERATOR(name, sign) \
        extern "C" __global__ void name(float* out, const float* a, const float* b, int n) { \
          const int i = blockIdx.x * blockDim.x + threadIdx.x; \
          if (i < n) out[i] = a[i] sign b[i]; \
        }
      OPERATOR(plus, +) OPERATOR(minus, -) OPERATOR(times, *))");
    const auto count = static_cast<std::size_t>(n);
    const auto input = [&](unsigned seed) { return both.array(noise(count, seed, 0.5F)); };
    const auto x = input(1), y = input(2), z = input(3), w = input(4);
    const auto left = both.scratch(count), right = both.scratch(count);
    const auto sum = both.scratch(count), gap = both.scratch(count);
    const auto apply = [&](const BothWays::After& after, const char* name, const auto&... arrays) {
      return both.kernel(after, name, blocks_for(count), 256, arrays..., n);
    };
    BothWays::After last, summed;
    for (int statement = 0; statement < 40; ++statement) {
      const auto has_left = apply(last, "times", left, x, y);
      const auto has_right = apply(summed, "times", right, z, w);
      summed = apply({has_left[0], has_right[0]}, "plus", sum, left, right);
      const auto has_gap = apply(has_left, "minus", gap, left, w);
      last = apply({summed[0], has_gap[0]}, "times", x, sum, gap);
    }
    both.measure(report, "expressions " + std::to_string(n), 100, {x});
  }
}

}  // namespace bench
