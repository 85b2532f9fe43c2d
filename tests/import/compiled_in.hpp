// A library of two files. Each has a static kernel `step` of its own, and a template.
#pragma once

namespace test {

constexpr const char* two_files = R"(
  template <int N> __global__ void add(float* x) { x[threadIdx.x] += N; }
  #ifdef SECOND_FILE
    static __global__ void step(float* x) { x[threadIdx.x] = x[(threadIdx.x + 1) % 64 + 64] * 3; }
    __device__ float twice(float x) { return 2 * x; }
    void (*second[])(float*) = {step, add<2>};
    extern "C" void launch_second(float* x, cudaStream_t s) { step<<<1, 64, 0, s>>>(x); add<2><<<1, 64, 0, s>>>(x); }
  #else
    __constant__ float factor = 0.3f;
    #ifdef __CUDACC_RDC__
      __device__ float twice(float x);
    #else
      static __device__ float twice(float x) { return 2 * x; }
    #endif
    static __global__ void step(float* x) { x[threadIdx.x] = x[threadIdx.x] * 0.7f + 0.1f; }
    __global__ void scale(float* x) { x[threadIdx.x] = x[threadIdx.x] * factor - 1; }
    __global__ void calls(float* x) { x[threadIdx.x] = twice(x[threadIdx.x]); }
    void (*first[])(float*) = {step, add<1>, scale, calls};
    extern "C" void set_factor(float value) { cudaMemcpyToSymbol(factor, &value, 4); }
    extern "C" void launch_first(float* x, cudaStream_t s) { for (auto k : first) k<<<1, 64, 0, s>>>(x); }
  #endif
)";

}  // namespace test
