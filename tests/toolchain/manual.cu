// The manual's code that needs nvcc, after macros that many CUDA programs have.
#define N 256
#define R 3
#define H 2

__global__ void smooth(float* out, const float* in, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > 0 && i < n - 1) out[i] = (in[i - 1] + in[i + 1]) / 2;
}

#include <holdfast/holdfast.hpp>
namespace hf = holdfast;

hf::GraphExec speed_up(float* now, float* next, int n) {
  const hf::Graph graph = hf::from_capture([&](cudaStream_t stream) {
    for (int i = 0; i < 100; ++i) {
      smooth<<<(n + 255) / 256, 256, 0, stream>>>(next, now, n);
      smooth<<<(n + 255) / 256, 256, 0, stream>>>(now, next, n);
    }
  });
  return graph.instantiate();
}

static_assert(N + R + H == 261);
