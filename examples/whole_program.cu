// An ordinary CUDA program, which knows nothing of Holdfast. 14_whole_program.cpp takes its
// kernels.
#include <iostream>
#include <vector>

__constant__ float rate;

static __global__ void diffuse(float* next, const float* now, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) next[i] = now[i] + rate * (now[(i + 1) % n] + now[(i + n - 1) % n] - 2 * now[i]);
}

template <class T>
__global__ void scale(T* data, T factor, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) data[i] *= factor;
}

int main() {
  constexpr int n = 1000;
  std::vector<float> heat(n);
  heat[0] = 1;
  const float quarter = 0.25F;
  float* now = nullptr;
  float* next = nullptr;
  cudaMalloc(&now, n * sizeof(float));
  cudaMalloc(&next, n * sizeof(float));
  cudaMemcpy(now, heat.data(), n * sizeof(float), cudaMemcpyHostToDevice);
  cudaMemcpyToSymbol(rate, &quarter, sizeof quarter);
  for (int step = 0; step < 3; ++step) {
    diffuse<<<(n + 255) / 256, 256>>>(next, now, n);
    std::swap(now, next);
  }
  scale<<<(n + 255) / 256, 256>>>(now, 64.0F, n);
  cudaMemcpy(heat.data(), now, n * sizeof(float), cudaMemcpyDeviceToHost);
  std::cout << heat[0] << '\n';  // 20
}
