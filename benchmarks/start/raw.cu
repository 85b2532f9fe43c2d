// The baseline for a start: the kernels are compiled in. Prints the microseconds since main.
#include <chrono>
#include <cstdio>
#include <utility>

#include "kernels.cu"

int main() {
  const auto start = std::chrono::steady_clock::now();
  constexpr int n = 4096;
  int* a = nullptr;
  int* result = nullptr;
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  cudaMalloc(&a, 2 * n * sizeof(int));
  cudaMallocHost(&result, sizeof(int));
  int* b = a + n;
  cudaStreamCreate(&stream);
  cudaMemsetAsync(a, 0, n * sizeof(int), stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
#define LAUNCH(k) step_##k<<<n / 256, 256, 0, stream>>>(b, a, n), std::swap(a, b);
  ALL(LAUNCH)
  cudaMemcpyAsync(result, a, sizeof(int), cudaMemcpyDefault, stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&exec, graph);
  cudaGraphLaunch(exec, stream);
  if (cudaStreamSynchronize(stream) != cudaSuccess || *result != 39'900) return 1;
  std::printf(
      "%f\n",
      std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
}
