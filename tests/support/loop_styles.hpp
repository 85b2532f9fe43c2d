// Kernels for specialising: ordinary ones, and those that only look safe to reorder.
#pragma once

#include "optimize/optimize.hpp"
#include "support/test.hpp"

namespace test {

/// Every alternative, whether or not it could gain.
inline constexpr hf::detail::optimize::Goal all_alternatives{.weighs_parts = false, .tunes = true};

struct Style {
  const char* body;
  const char* expected;  // in the name of an alternative
  /// Whether `out` and `in` are the same memory, or the second starts one element later.
  enum : std::uint8_t { apart, same, shifted } arguments = apart;
};

/// Each of 192 threads has a row or a column of 47 elements. `n` is 47.
inline constexpr Style styles[] = {
    // Sums through memory, and recurrences.
    {"out[I] = 0; for (int r = 0; r < n; ++r) out[I] += in[r * T + I] * in[r];", "loads ahead"},
    {"for (int r = 1; r < n; ++r) out[I * n + r] -= out[I * n + r - 1] * in[r] / 3;",
     "blocks of 8"},
    {"for (int r = n - 2; r >= 0; --r) out[r * T + I] += out[(r + 1) * T + I];", "loads ahead"},
    {"float* p = out + I * n; for (float* q = p + 1; q != p + n; ++q) *p += *q;", "loads ahead"},
    {"for (size_t i = I; i < n * T; i += gridDim.x * blockDim.x) out[i] += in[i];", "4 threads'"},
    {"for (int r = 0; r < n; ++r) if (in[r * T + I] > 0) out[I] += in[r]; else out[T + I] = r;",
     "loads ahead"},
    {"for (int r = 0; r < I % n; ++r) out[I] = out[I] * 0.5f + in[int(in[r] * 9 + 20)];",
     "loads ahead"},
    {"for (int a = 0; a < 3; ++a) for (int r = a; r < n; ++r) out[a * T + I] += in[r];",
     "loads ahead"},
    {"float s = 1; for (int r = 0; r < n; ++r) s *= 1 + in[r] / n; out[I] = __fdividef(s, n);",
     "loads ahead"},
    // A store that a later load meets, in just one round or for just some threads.
    {"for (int r = 0; r < n; ++r) out[I * n + I % n] += out[I * n + r];", "loads ahead"},
    {"for (int r = 0; r < n; ++r) out[r * T + I] = out[(I % n) * T + I] + 1;", "loads ahead"},
    {"for (int r = 0; r + 5 < n; ++r) out[I * n + r + I % 6] = out[I * n + r] * 0.5f + 1;",
     "loads ahead"},
    {"for (int r = 0; r < n; ++r) out[I * n + r] += out[I * n + n - 1 - r];", "loads ahead"},
    {"for (int r = 0; r < n; ++r) out[I * n + int(in[r] * 9 + 20)] += 1;", "folded"},
    {"for (int r = 0; r + 1 < n; ++r) out[I * n + r] = in[I * n + r + 1] + in[I * n];",
     "loads ahead", Style::same},
    {"for (int r = 0; r + 2 < n; ++r) in[I * n + r] = out[I * n + r] + 1;", "loads ahead",
     Style::shifted},
    // Parts of words, stores that may not happen, and atomics.
    {"for (int r = 0; r < n; ++r) { ((char*)(out + I))[r % 2] = r; in[r * T + I] = out[I]; }",
     "loads ahead"},
    {"for (int r = 0; r < n; ++r) { if (r % 5 == I % 7) out[I] = in[r]; out[T + I] += out[I]; }",
     "loads ahead"},
    {"for (int r = 0; r < n; ++r) { out[I] = in[r]; atomicAdd(out + I, 1); out[T + I] += out[I]; }",
     "loads ahead"},
    {"for (int r = 0; r < n && out[I] < 2; ++r) out[I] += fabsf(in[r]);", "folded"},
    // No loop, and loops that few threads go round.
    {"if (I % 3 == 0) return; out[I] = I < n ? in[I - 1] / in[I] : sqrtf(fabsf(in[I + n]));",
     "8 threads'"},
    {"out[I] = in[I] + 1; in[I] = out[I] * n; out[T + I] = in[I] + blockIdx.x + gridDim.x;",
     "2 threads'"},
    {"float x = in[I]; while (x < 0.5f) x = __fadd_rn(x, 0.4f); if (x > 0.7f) out[I] = x;",
     "4 threads'"},
    // Neighbouring elements. Only `in` is aligned, unless it is `out`.
    {"if (I < 150) in[I] = in[T + I] * n + in[T + I + 1] + out[I / 2];", "wide"},
    {"if (I < 150) out[I] += in[I];", "wide"},
    {"in[I] += 1; if (in[T + I] > 0) in[2 * T + I] = in[I]; if (I % 7 != 3) in[3 * T + I] -= 1;",
     "wide"},
    {"in[(blockIdx.x + 1) * (64 + n % 4) + threadIdx.x] = ((short*)in)[4 * T + I] + ((unsigned "
     "char*)in)[12 * T + I];",
     "wide"},
    {"((double*)in)[I] = ((long long*)in)[T + I] % 9 + in[8 * T - I] + in[9 * T + 2 * I];", "wide"},
    {"for (int i = I; i < 500; i += T) in[i] = in[4 * T + i] * out[0];", "wide"},
    {"in[I + 3] += 1;", "folded", Style::same},
    {"__shared__ float s[64]; s[threadIdx.x] = in[I]; __syncthreads();"
     "for (int r = 0; r < n; ++r) out[I] += s[r] * in[r];",
     "loads ahead"},
};

/// One launch, in three blocks, which no number of lanes divides.
inline hf::Graph graph_for(const Style& style) {
  constexpr std::size_t threads = 192, n = 47, count = threads * n;
  const hf::Module module =
      hf::compile(std::string("#define I int(blockIdx.x * blockDim.x + threadIdx.x)\n"
                              "#define T 192\n"
                              "__global__ void k(float* out, float* in, int n) {") +
                  style.body + "}");
  std::vector<float> values(count + 2);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = 0.0191F * static_cast<float>(i * 37 % 101) - 1;
  hf::GraphBuilder g;
  const auto first = g.device_buffer(values).named("first");
  std::ranges::reverse(values);
  const auto second = g.device_buffer(values).named("second");
  g.kernel(module.kernel("k"), {.grid = 3, .block = 64}, first.slice(1, count),
           style.arguments == Style::apart
               ? second.slice(0, count)
               : first.slice(style.arguments == Style::same ? 1 : 2, count),
           int{n});
  return g.build();
}

}  // namespace test
