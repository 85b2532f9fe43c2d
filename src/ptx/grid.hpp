#pragma once

#include <array>
#include <cstdint>

namespace holdfast::detail::ptx {

/// A thread's `threadIdx` and then its `blockIdx`, x first; or a number for each of those.
using Digits = std::array<std::int64_t, 6>;

using DigitOrder = std::array<std::uint8_t, 6>;
inline constexpr DigitOrder usual_order{0, 1, 2, 3, 4, 5};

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
    return {block[0], block[1], block[2], blocks[0], blocks[1], blocks[2]};
  }
  auto operator<=>(const Grid&) const = default;
};

}  // namespace holdfast::detail::ptx
