// For holdfast_add_kernels. The host code is there to be ignored.
#include <iostream>

__constant__ float weights[2];
__device__ int calls;

extern "C" __global__ void add(int* out, const int* in, int amount) { *out = *in + amount; }

static __global__ void greet(char* out) {
  out[threadIdx.x] = GREETING[threadIdx.x];
  if (threadIdx.x == 0) calls += static_cast<int>(weights[1]);
}

int main() { std::cout << "never run\n"; }
