#pragma once

#include <holdfast/detail/argument.hpp>

#include <cuda_runtime_api.h>

namespace holdfast {
namespace detail {

template <class N>
concept Countable =
    std::is_arithmetic_v<ValueOf<N>> || (std::is_enum_v<N> && std::is_convertible_v<N, long long>);

/// An integer of any type, or a param or derived argument that gives one. It is range-checked when
/// used, and never truncated.
struct Count {
  template <Countable N>
  Count(const N& count) {
    static_assert(!std::is_floating_point_v<ValueOf<N>>,
                  "holdfast: a shape or a count is made of integers; hf::cover rounds a grid up");
    if constexpr (ArgumentTraits<N>::varies) {
      varying = std::make_shared<const Argument>(argument_of(count));
    } else {
      bits = static_cast<std::uint64_t>(+count);
      is_signed = std::is_signed_v<decltype(+count)>;
    }
  }

  std::uint64_t bits = 0;
  bool is_signed = false;
  std::shared_ptr<const Argument> varying;
};

/// One to three counts.
struct Dim {
  template <Countable X, Countable Y = int, Countable Z = int>
  Dim(const X& first, const Y& second = 1, const Z& third = 1) : x(first), y(second), z(third) {}
  Dim(const Count& first) : x(first), y(1), z(1) {}
  Dim(const dim3& all) : x(all.x), y(all.y), z(all.z) {}

  Count x, y, z;
  bool counts_threads = false;  // set by cover: divide by the block to get the grid
};

}  // namespace detail

/// How a kernel is launched. Each number may be any integer, a `Param` or a derived argument; a
/// grid, block or cluster may also be `{x, y}`, `{x, y, z}` or a `dim3`.
struct Shape {
  detail::Dim grid = 1;
  detail::Dim block = 1;
  /// Dynamic shared memory. More than 48 KiB needs no opting in.
  detail::Count shared_bytes = 0;
  /// Blocks in a cluster, on sm_90 and later.
  detail::Dim cluster = 1;
  /// Lets the kernel synchronise its whole grid.
  bool cooperative = false;
};

/// The smallest grid of such blocks that has a thread for each of `threads`. Covering nothing
/// launches nothing.
[[nodiscard]] inline Shape cover(detail::Dim threads, detail::Dim block = 256) {
  threads.counts_threads = true;
  return {std::move(threads), std::move(block)};
}

}  // namespace holdfast
