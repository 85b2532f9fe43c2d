#include "captured.hpp"

namespace bench::as_it_is {

struct Rates {
  float limit, keep_first, keep_second, rate, decay;
};
__constant__ Rates rates{0.9f, 0.9f, 0.999f, 1e-3f, 0.01f};
__constant__ float weight = 0.25f;

__global__ void jacobi(Grids g) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, i = y * g.n + x;
  const bool inside = x > 0 && x < g.n - 1 && y > 0 && y < g.n - 1;
  g.out[i] =
      inside ? weight * (g.in[i - 1] + g.in[i + 1] + g.in[i - g.n] + g.in[i + g.n]) : g.in[i];
}

#define EACH(i) \
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < t.n; i += gridDim.x * blockDim.x)

__device__ float blend(float old, float now, float keep) { return keep * old + (1 - keep) * now; }

__global__ void clip(Tensor t) {
  EACH(i) t.clipped[i] = fminf(fmaxf(t.gradient[i], -rates.limit), rates.limit);
}
__global__ void first_moment(Tensor t) {
  EACH(i) t.first[i] = blend(t.first[i], t.clipped[i], rates.keep_first);
}
__global__ void second_moment(Tensor t) {
  EACH(i) t.second[i] = blend(t.second[i], t.clipped[i] * t.clipped[i], rates.keep_second);
}
__global__ void update(Tensor t) {
  EACH(i) {
    t.weights[i] -=
        rates.rate * (t.first[i] / (sqrtf(t.second[i]) + 1e-8f) + rates.decay * t.weights[i]);
  }
}

void jacobi_step(Grids grids, cudaStream_t stream) {
  jacobi<<<dim3(grids.n / 256, grids.n), 256, 0, stream>>>(grids);
}

void training_step(Tensor tensor, cudaStream_t stream) {
  const int blocks = min((tensor.n + 255) / 256, 128);
  for (const auto kernel : {clip, first_moment, second_moment, update})
    kernel<<<blocks, 256, 0, stream>>>(tensor);
}

}  // namespace bench::as_it_is
