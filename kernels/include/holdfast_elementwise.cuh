// What generated element-wise kernels are built from.
#pragma once

namespace holdfast {

template <int N, bool Masked>
struct Path {
  static constexpr int lanes = N;
  static constexpr bool masked = Masked;
};

// N neighbouring elements, aligned so that they move in as few instructions as they can.
template <class T, int N>
struct alignas(N == 1               ? alignof(T)
               : N * sizeof(T) < 16 ? N * sizeof(T)
                                    : 16) Lanes {
  T at[N];
};

template <int N, class T>
__device__ Lanes<T, N>& lanes(T* array, size_t i) {
  return *reinterpret_cast<Lanes<T, N>*>(array + i);
}

// Hides a statement's result from the compiler and from the assembler, as a trip through memory
// would. Neither knows that `zero` is 0, so nothing that holds of one statement, such as that it
// cannot overflow, is used in the next.
template <class T>
__device__ void settle(T& value, unsigned zero) {
  unsigned words[(sizeof(T) + 3) / 4]{};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (unsigned& word : words) asm("xor.b32 %0, %0, %1;" : "+r"(word) : "r"(zero));
  memcpy(&value, words, sizeof(T));
}

// Gives each thread N elements. `plain` says that every statement is enabled and every array is
// aligned for N lanes.
template <int N, class Run>
__device__ void for_my_elements(size_t count, bool plain, Run run) {
  size_t i = (blockIdx.x * size_t{blockDim.x} + threadIdx.x) * N;
  if (plain && i + N <= count) return run(Path<N, false>{}, i);
  if constexpr (N == 1) {  // with no loop, the kernel is known to be brief
    if (i < count) run(Path<1, true>{}, i);
  } else {
#pragma unroll 1
    for (const size_t end = i + N; i < end && i < count; ++i) run(Path<1, true>{}, i);
  }
}

}  // namespace holdfast
