// Kernels that between them use all that the interpreter has, with results that are exact.
#pragma once

#include "support/test.hpp"

namespace test {

/// For `count` threads in blocks of 64, it leaves `words` for each in `out`.
struct Exercise {
  static constexpr int count = 128;
  static constexpr int words = 8;

  /// The body has `i`, the thread's `unsigned u` and `float x`, and `put(value)` for 32 bits.
  explicit Exercise(const std::string& body) {
    std::vector<unsigned> numbers(count);
    for (unsigned i = 0; i < count; ++i) numbers[i] = i * 2654435761U >> i % 19;
    hf::GraphBuilder g;
    out = g.device_buffer<unsigned>(std::size_t{count} * words);
    g.kernel(hf::compile(R"(
      __device__ __noinline__ long long squares(int n, char by) { return n == 0 ? 0 : n * n * by + squares(n - 1, by); }
      __constant__ short table[3] = {7, 8, 9};
      __global__ void k(unsigned* out, const unsigned* in) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        const unsigned u = in[i];
        const float x = __fmul_rn(int(u), 1e-6f);
        unsigned* next = out + 8 * i;
        const auto put = [&](auto value) { static_assert(sizeof value == 4); memcpy(next++, &value, 4); };)" +
                         body + "}")
                 .kernel("k"),
             hf::cover(count, 64), out, g.device_buffer(numbers));
    graph = g.build();
    inputs = std::move(numbers);
  }

  std::vector<unsigned> inputs;
  hf::DeviceBuffer<unsigned> out;
  hf::Graph graph;
};

namespace exercises {

inline constexpr const char* integers =
    "put(__popc(u) + 64 * __clz(u)); put(__brev(u)); put(__byte_perm(u, i, 0x4210)); "
    "put(__funnelshift_l(u, i, i));"
    "put(int(u) / (-3 - i)); put(unsigned((__int128(u) << 90) * (i + 3) + (~0ull >> i % 7) * "
    "__int128(u) >> 64));"
    "put(int(squares(i % 5, -2)) + table[i % 3]); int own[9]; for (int j = 0; j < 9; ++j) own[(j + "
    "u) % 9] = j; put(own[i % 9]);";
inline constexpr const char* floats =
    "put(fmaf(x, x, -3)); put(__fadd_rd(x, 1e-3f)); put(__fmul_ru(x, x)); put(x / 7); "
    "put(sqrtf(fabsf(x)));"
    "put(int(x * 4e6f)); put(float(__dadd_rn(x, 0.1))); put(fminf(floorf(x), __saturatef(x)));";
inline constexpr const char* warps =
    "put(__shfl_xor_sync(~0u, u, 5)); put(__shfl_up_sync(~0u, u, 3, 8)); put(__shfl_down_sync(~0u, "
    "u, 3, 16)); put(__shfl_sync(~0u, u, i / 2));"
    "put(__ballot_sync(~0u, u % 2)); put(__match_any_sync(~0u, i % 3)); put(__reduce_add_sync(~0u, "
    "u));"
    "if (i % 32 < 16) put(__any_sync(0xffff, i == 70));";
inline constexpr const char* blocks =
    "__shared__ unsigned s[64], sum; if (threadIdx.x == 0) sum = 0; s[threadIdx.x] = u; "
    "__syncthreads(); put(s[63 - threadIdx.x]);"
    "atomicAdd(&sum, u); put(__syncthreads_count(u % 2)); put(sum); atomicMax(out + 7, u); "
    "atomicInc(out + 15, 99);";

}  // namespace exercises
}  // namespace test
