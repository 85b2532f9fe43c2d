#pragma once

#include "ir/rewrite.hpp"

namespace holdfast::detail::ir {

/// Steps of a stencil or an elimination, several to a launch. Blocks read their neighbours' cells,
/// so no launch writes where it reads: the fields go to spare memory and back, in turn.
struct Tiling : Rewrite {
  struct Field {
    View view;
    std::size_t spare;  // into `Plan::spares`
  };
  struct Kernel {
    code::KernelPointer kernel{};
    Geometry shape{};
    std::vector<Slot> slots{};
    /// If it takes an address in `Tiling::handover`, how far in.
    std::optional<std::size_t> handover{};
  };
  struct Launch : Kernel {
    std::vector<std::size_t> fields{};  // in the order in which it takes them
    /// These follow it, and finish the reductions of the steps so far.
    std::vector<Kernel> tails{};
  };
  std::vector<Field> fields{};
  /// The spare in which steps leave values for their reductions.
  std::optional<std::size_t> handover{};
  /// An even number. For a `repeat`, one: it runs up to `depth` rounds of the body.
  std::vector<Launch> launches{};
  std::size_t depth = 0;
  bool is_repeat = false;
};

}  // namespace holdfast::detail::ir
