#include <cub/device/device_reduce.cuh>
#include <thrust/device_vector.h>

#include <cuda/std/array>

#include "support/gpu.hpp"

namespace nothing_inside_shows {
using namespace holdfast;
static_assert(cuda::std::array<int, 2>{}.size() == 2);
}  // namespace nothing_inside_shows

namespace {

template <class T>
__global__ void scale(T* data, const T* factor, long long offset) {
  data[threadIdx.x] = data[threadIdx.x] * *factor + offset;
}

__global__ void measure_cluster(int* blocks) {
#if __CUDA_ARCH__ >= 900
  *blocks = static_cast<int>(__clusterSizeInBlocks());
#endif
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define CLUSTER_OF(blocks) __cluster_dims__(blocks)
#else
#define CLUSTER_OF(blocks)
#endif

template <int N>
__global__ void CLUSTER_OF(N) measure_own_cluster(int* blocks) {
#if __CUDA_ARCH__ >= 900
  *blocks = static_cast<int>(__clusterSizeInBlocks());
#endif
}

}  // namespace

GPU_TEST("a kernel compiled by nvcc runs on an adopted thrust::device_vector") {
  thrust::device_vector<int> vector(3, 2);
  const int* const storage = vector.data().get();
  const auto memory = hf::DeviceMemory<int>::adopt(std::move(vector));
  CHECK(memory.data() == storage);
  hf::GraphBuilder g;
  const auto offset = g.param(1);
  g.kernel(scale<int>, {.block = 3}, memory, g.upload({10}), offset);
  g.kernel(test::kernel("add"), {.block = 3}, memory, 100, 3);
  g.kernel(&scale<int>, {.block = dim3(2)}, memory, g.upload({2}), 0);
  hf::GraphExec exec = g.instantiate();
  exec.set(offset, 5);
  exec.run();
  CHECK(exec.read(memory) == Ints{250, 250, 125});
}

GPU_TEST("CUB works as a node") {
  constexpr int n = 100'000;
  std::size_t bytes = 0;
  CUDA_OK(cub::DeviceReduce::Sum(nullptr, bytes, static_cast<const int*>(nullptr),
                                 static_cast<int*>(nullptr), n));
  hf::GraphBuilder g;
  const auto values = g.device_buffer<int>(n);
  const auto sum = g.device_buffer<int>(1);
  g.fill(values, 3);
  g.capture([](cudaStream_t stream, char* room, std::size_t size, const int* in,
               int* out) { return cub::DeviceReduce::Sum(room, size, in, out, n, stream); },
            g.scratch<char>(bytes), bytes, values, sum);
  const auto seen = g.download(sum);
  g.host([](std::span<int> value) { value[0] += 1; }, seen);
  hf::GraphExec exec = g.instantiate();
  exec.run();
  CHECK(exec.read(seen) == Ints{3 * n + 1});
}

GPU_TEST("a capture node follows a new cluster size, whether launched or compiled in") {
  hf::GraphBuilder g;
  const auto seen = g.device_buffer<int>(2);
  const auto blocks = g.param(2);
  g.capture(
      [](cudaStream_t stream, int* out, int size) {
        cudaLaunchAttribute cluster{};
        cluster.id = cudaLaunchAttributeClusterDimension;
        cluster.val.clusterDim = {static_cast<unsigned>(size), 1, 1};
        const cudaLaunchConfig_t config{8, 1, 0, stream, &cluster, 1};
        return cudaLaunchKernelEx(&config, measure_cluster, out);
      },
      seen.slice(0, 1), blocks);
  const auto compiled = g.param(2);
  g.capture(
      [](cudaStream_t stream, int* out, int size) {
        (size == 2 ? measure_own_cluster<2> : measure_own_cluster<4>)<<<8, 1, 0, stream>>>(out);
      },
      seen.slice(1, 1), compiled);
  hf::GraphExec exec = g.instantiate();
  for (const Ints& sizes : {Ints{4, 2}, Ints{4, 4}, Ints{1, 4}, Ints{1, 2}}) {
    exec.set(blocks, sizes[0]);
    exec.set(compiled, sizes[1]);
    exec.run();
    CHECK(exec.read(seen) == sizes);
  }
}

GPU_TEST("a kernel in the program has its own name, and cover makes whole clusters of it") {
  hf::GraphBuilder g;
  const auto blocks = g.device_buffer<int>(1);
  g.kernel(measure_own_cluster<4>, hf::cover(5, 1), blocks);
  CHECK(test::contains(g.build().to_dot(), "measure_own_cluster"));
  hf::GraphExec exec = g.instantiate();
  CHECK(test::contains(exec.profile().table(), "kernel measure_own_cluster<4>"));
  CHECK(exec.read(blocks) == Ints{4});
}
