#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>

namespace holdfast::detail::analysis {

/// `threadIdx` and then `blockIdx`, x first.
inline constexpr std::size_t axes = 6;
inline constexpr std::size_t first_block_axis = 3;

/// A number for each axis, and then for each digit that a `Box` has split off from one.
using Digits = std::array<std::int64_t, 12>;

/// Up to so many, each thread of a launch can be run on its own.
inline constexpr std::uint64_t most_threads_run = 1U << 18U;

using DigitOrder = std::array<std::uint8_t, axes>;
inline constexpr DigitOrder usual_order{0, 1, 2, 3, 4, 5};

inline DigitOrder by_falling_factor(const Digits& factors) {
  DigitOrder order = usual_order;
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return factors.at(i); });
  return order;
}

/// Threads are numbered through each block, x first, and then through the grid.
struct Grid {
  std::array<unsigned, 3> blocks{1, 1, 1};
  std::array<unsigned, 3> block{1, 1, 1};

  [[nodiscard]] std::uint64_t block_size() const {
    return std::uint64_t{block[0]} * block[1] * block[2];
  }
  [[nodiscard]] std::uint64_t threads() const {
    return block_size() * blocks[0] * blocks[1] * blocks[2];
  }
  /// How many values each digit has.
  [[nodiscard]] Digits radices() const {
    return {block[0], block[1], block[2], blocks[0], blocks[1], blocks[2], 1, 1, 1, 1, 1, 1};
  }
  [[nodiscard]] Digits thread(std::uint64_t number) const {
    Digits digits{};
    for (std::size_t axis = 0; axis < axes && number != 0; ++axis) {
      const std::uint64_t side =
          axis < first_block_axis ? block.at(axis) : blocks.at(axis - first_block_axis);
      digits.at(axis) = static_cast<std::int64_t>(number % side);
      number /= side;
    }
    return digits;
  }
  auto operator<=>(const Grid&) const = default;
};

}  // namespace holdfast::detail::analysis
