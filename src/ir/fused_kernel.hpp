#pragma once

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
};

}  // namespace holdfast::detail::ir
