// Kernels whose PTX comes from libraries and from inline assembly, for round_trip_test.cpp.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda_fp16.h>
#include <curand_kernel.h>
#include <mma.h>

namespace cg = cooperative_groups;

__global__ void sort_and_scan(int* data) {
  int keys[2] = {data[threadIdx.x], data[threadIdx.x + 64]};
  cub::BlockRadixSort<int, 64, 2>().Sort(keys);
  cub::BlockScan<int, 64>().InclusiveSum(keys[0], data[threadIdx.x]);
}

__global__ void groups(float* data) {
  const auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  data[tile.thread_rank()] = cg::reduce(tile, data[threadIdx.x], cg::plus<float>());
  cg::this_grid().sync();
  cg::this_cluster().sync();
}

__global__ void draw(double* data, unsigned long long seed) {
  curandStatePhilox4_32_10_t state;
  curand_init(seed, threadIdx.x, 0, &state);
  data[threadIdx.x] = curand_normal_double(&state) + sin(data[0]);
}

__global__ void tensor_cores(const __half* in, float* out, cudaTextureObject_t texture) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, __half, row_major> a;
  fragment<matrix_b, 16, 16, 16, __half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, tex2D<float>(texture, 1, 2) + __half2float(hexp(in[0])));
  load_matrix_sync(a, in, 16);
  load_matrix_sync(b, in, 16);
  mma_sync(sum, a, b, sum);
  store_matrix_sync(out, sum, 16, mem_row_major);
}

struct Shape {
  __device__ virtual int sides() { return 3; }
};

__global__ void __launch_bounds__(128, 2) assembly(int* data, Shape* shape) {
  int value = shape->sides();
  asm volatile(
      "{ .reg .pred p, q; .reg .b32 t<2>; /* } */\n"
      "again: add.s32 %0, %0, -1; setp.gt.s32 p|q, %0, 0x10; @!q bra.uni again;"
      "ld.global.L1::evict_last.v2.b32 {t0, t1}, [%1+-8]; add.s32 %0, t0, t1; }"
      : "+r"(value)
      : "l"(data));
  printf("%d; }\n", atomicAdd(data, value));
}
