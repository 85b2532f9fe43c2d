#pragma once

#include <algorithm>

#include "ir/rewrite.hpp"

namespace holdfast::detail::ir {

/// Launches, transforms, fills and copies as one kernel.
struct FusedKernel : Rewrite {
  code::KernelPointer kernel{};
  Geometry shape{};
  /// That it needs however few the slots of threads ask for.
  std::uint64_t least_threads = 0;
  std::vector<Slot> slots{};    // after the two parameters that every one has
  std::size_t local_bytes = 0;  // that its parts declare
  std::size_t cost = 0;         // of its busiest thread
  bool waits = false;           // by itself, whatever its step's prologue

  /// If its slots ask for so many threads.
  [[nodiscard]] Geometry shape_for(std::uint64_t threads) const {
    Geometry now = shape;
    const std::uint64_t blocks =
        (std::max({threads, least_threads, std::uint64_t{1}}) + shape.block[0] - 1) /
        shape.block[0];
    now.grid[0] = static_cast<unsigned>(std::min<std::uint64_t>(shape.grid[0], blocks));
    return now;
  }
};

}  // namespace holdfast::detail::ir
