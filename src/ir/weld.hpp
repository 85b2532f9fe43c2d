#pragma once

#include "ir/operation.hpp"

namespace holdfast::detail::ir {

/// Launches, fills and copies as one kernel.
struct Weld {
  /// Where one of its arguments comes from. A 32-bit zero comes before them.
  struct Slot {
    Id node;
    std::size_t operand;
    const Type* type;  // that a value is converted to
  };
  code::KernelPointer kernel{};
  Geometry shape{};
  std::vector<Slot> slots{};
  std::size_t local_bytes = 0;  // that its parts declare
  bool is_brief = false;
};

}  // namespace holdfast::detail::ir
