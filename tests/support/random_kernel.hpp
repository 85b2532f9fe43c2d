// Seeded kernels whose accesses the generator can also work out by itself.
#pragma once

#include <random>

#include "support/test.hpp"

namespace test {

struct RandomKernel {
  enum class Index : std::uint8_t {
    own,
    next,
    clamped,
    strided,
    reversed,
    reversed_in_block,
    first_of_block,
    loaded,
    flipped,
    halved,
    transposed,
    count
  };
  enum class Guard : std::uint8_t { around, early_return, grid_stride, in_pairs, count };
  enum class Meeting : std::uint8_t { none, barrier, shuffle, uneven_barrier };
  /// Its second last parameter.
  struct Size {
    float unused;
    int n;
  };

  RandomKernel(std::mt19937& random, int number);

  /// `name(float* out, float* a, float* b, const int* order, Size or int, float factor)`.
  std::string name;
  std::string source;
  std::array<Index, 3> indices{};  // of out, a and b
  Guard guard{};
  Meeting meeting = Meeting::none;
  bool takes_struct = false;

  /// The elements of argument 0, 1 or 2 that a thread of a launch with blocks of `block` may touch.
  [[nodiscard]] Ints elements(std::size_t argument, int thread, int threads, int block,
                              int n) const;
};

/// A shape with enough threads for `n` elements, unless the kernel loops.
struct RandomShape {
  RandomShape(std::mt19937& random, const RandomKernel& kernel, int n);
  dim3 grid;
  dim3 block;
};

}  // namespace test
