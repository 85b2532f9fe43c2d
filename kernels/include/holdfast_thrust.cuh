// Stands in for the host's headers that Thrust includes. It declares what Thrust names, and none of
// that is used by `thrust::seq`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <type_traits>
#include <utility>

// NVRTC refuses a host function, and a `throw`, even where nothing runs it.
#undef _CCCL_HOST
#define _CCCL_HOST __device__
#define throw __trap(), (void)

namespace std {

template <class Iterator>
struct iterator_traits : ::cuda::std::iterator_traits<Iterator> {};

template <class T>
class allocator;
template <class Allocator>
struct allocator_traits;
template <class Char, class Traits>
class basic_ostream;

struct string {
  __device__ string(const char* = "") {}
  __device__ string& operator+=(const string&) { return *this; }
  __device__ const char* c_str() const { return ""; }
};
struct bad_alloc {
  __device__ virtual const char* what() const noexcept { return ""; }
};
struct runtime_error {
  __device__ explicit runtime_error(const string&) {}
};

__device__ void* memmove(void* to, const void* from, size_t bytes);

}  // namespace std
