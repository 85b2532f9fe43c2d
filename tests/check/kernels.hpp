// Kernels whose addresses come about in each way that guards must follow. All take
// `(int* out, const int* in, const int* at)`, and store `in[*at]` in `out[0]` if that is allowed.
#pragma once

#include "support/test.hpp"

namespace test {

inline constexpr const char* guarded_source = R"(
#define KERNEL(name) __global__ void name(int* out, const int* in, const int* at)
__device__ int in_global[4] = {10, 11, 12, 13};
__constant__ int in_constant[4] = {10, 11, 12, 13};
__device__ __noinline__ int fetch(const int* from, int i) { return from[i]; }
KERNEL(direct) { *out = in[*at]; }
KERNEL(cached) { *out = __ldg(in + *at); }
KERNEL(is_volatile) { *out = ((const volatile int*)in)[*at]; }
KERNEL(called) { *out = fetch(in, *at); }
KERNEL(shadowing) { int i; asm("{ .reg .b32 in_constant; mov.b32 in_constant, %1; mov.b32 %0, in_constant; }" : "=r"(i) : "r"(*at + in_constant[0] - 10)); *out = in[i]; }
KERNEL(chosen) { *out = (at[0] == -7 ? at : in)[*at]; }
KERNEL(global_variable) { *out = in_global[*at]; }
KERNEL(constant_variable) { *out = in_constant[*at]; }
KERNEL(shared_or_global) { __shared__ int tile[4]; tile[threadIdx.x] = *at; *out = fetch(in, fetch(tile, threadIdx.x)); }
KERNEL(through_local) { const int* volatile kept[2] = {in, in}; *out = kept[threadIdx.x][*at]; }
KERNEL(printing) { if (*at == -7) printf("%d %f", *at, sinf(*at)); *out = in[*at]; }
KERNEL(asynchronous) {
  __shared__ int tile;
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;" :: "r"(unsigned(__cvta_generic_to_shared(&tile))), "l"(in + *at) : "memory");
  *out = tile;
}
)";

inline constexpr const char* guarded_kernels[] = {
    "direct",           "cached",        "is_volatile",     "called",
    "shadowing",        "chosen",        "global_variable", "constant_variable",
    "shared_or_global", "through_local", "printing",        "asynchronous"};

}  // namespace test
