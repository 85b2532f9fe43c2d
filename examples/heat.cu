#include "heat.hpp"

__constant__ float conductivity;

__global__ void conduct(Rod rod) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > 0 && i < rod.length - 1)
    rod.next[i] = rod.now[i] + conductivity * (rod.now[i - 1] - 2 * rod.now[i] + rod.now[i + 1]);
}

void set_conductivity(float value) { cudaMemcpyToSymbol(conductivity, &value, sizeof value); }

void advance(Rod rod, cudaStream_t stream) {
  const int blocks = (rod.length + 255) / 256;
  conduct<<<blocks, 256, 0, stream>>>(rod);
  conduct<<<blocks, 256, 0, stream>>>({rod.next, rod.now, rod.length});
}
