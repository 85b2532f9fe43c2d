// One instantiation of each device-wide algorithm, for lift_test.cpp. It is never run.
#include <cub/cub.cuh>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

struct Positive {
  __device__ bool operator()(int x) const { return x > 0; }
};
struct Bump {
  __device__ void operator()(int& x) const { ++x; }
};

void instantiate(void* room, std::size_t bytes, int* a, int* b, int* c, int* d, int** rows, int n) {
  const cuda::std::plus<int> plus;
  const cuda::std::less<int> less;
  cub::DeviceAdjacentDifference::SubtractLeftCopy(room, bytes, a, b, n, plus);
  cub::DeviceCopy::Batched(room, bytes, rows, rows + n, a, n);
  cub::DeviceFor::ForEachN(a, n, Bump{});
  cub::DeviceHistogram::HistogramEven(room, bytes, a, b, 17, 0, 100, n);
  cub::DeviceMemcpy::Batched(room, bytes, rows, rows + n, a, n);
  cub::DeviceMerge::MergeKeys(room, bytes, a, n, b, n, c, less);
  cub::DeviceMergeSort::SortKeys(room, bytes, a, n, less);
  cub::DevicePartition::If(room, bytes, a, b, c, n, Positive{});
  cub::DeviceRadixSort::SortKeys(room, bytes, a, b, n);
  cub::DeviceReduce::Sum(room, bytes, a, b, n);
  cub::DeviceRunLengthEncode::Encode(room, bytes, a, b, c, d, n);
  cub::DeviceScan::ExclusiveSum(room, bytes, a, b, n);
  cub::DeviceSegmentedRadixSort::SortKeys(room, bytes, a, b, n, n, c, d);
  cub::DeviceSegmentedReduce::Sum(room, bytes, a, b, n, c, d);
  cub::DeviceSegmentedSort::SortKeys(room, bytes, a, b, n, n, c, d);
  cub::DeviceSelect::If(room, bytes, a, b, c, n, Positive{});
  cub::DeviceTransform::Transform(cuda::std::make_tuple(a, b), c, n, plus);

  auto* const x = reinterpret_cast<float*>(a);
  thrust::sort(thrust::device, x, x + n);
  thrust::inclusive_scan(thrust::device, x, x + n, x);
  *x = thrust::reduce(thrust::device, x, x + n);
}
