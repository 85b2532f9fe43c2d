// A plain CUDA program, which knows nothing of Holdfast: heat spreads along a rod.
#pragma once

#include <cuda_runtime_api.h>

struct Rod {
  float* now;
  float* next;
  int length;
};

void set_conductivity(float value);
/// Two steps, so that the result is in `now` again.
void advance(Rod rod, cudaStream_t stream);
