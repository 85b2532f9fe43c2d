// `stencil` and `training` as code that people have: nvcc compiles it, and it has no Holdfast.
#pragma once

#include <cuda_runtime_api.h>

namespace bench::as_it_is {

struct Grids {
  float* out;
  float* in;
  int n;
};
struct Tensor {
  float *weights, *first, *second, *gradient, *clipped;
  int n;
};

void jacobi_step(Grids grids, cudaStream_t stream);
void training_step(Tensor tensor, cudaStream_t stream);

}  // namespace bench::as_it_is
