#pragma once

#include "ir/rewrite.hpp"
#include "ir/shape.hpp"

namespace holdfast::detail::ir {

/// The arguments of a launch that is not fused, as a rewritten kernel takes them.
struct LoneCall : Rewrite {
  std::vector<Slot> slots{};
};

/// One kernel, rewritten for the launches that a graph makes of it. After the original's arguments
/// it takes those of `rewrite::Added`.
struct SpecialisedKernel {
  code::KernelPointer kernel{};
  Geometry::Triple block{};
  std::optional<Geometry::Triple> grid{};  // if that is folded in
  /// Any number would be right, but only these are like the ones that were timed.
  std::uint64_t least_blocks = 1;
  std::uint64_t most_blocks = 1;
  // As in `rewrite::Recipe`.
  unsigned lanes = 1;
  unsigned axis = 0;
  unsigned pieces = 1;
  bool waits = false;

  [[nodiscard]] bool suits(const Geometry& stated) const {
    const std::uint64_t blocks = Geometry::volume(stated.grid);
    return stated.block == block && grid.value_or(stated.grid) == stated.grid &&
           blocks >= least_blocks && blocks <= most_blocks;
  }

  [[nodiscard]] Geometry shape_for(Geometry stated) const {
    stated.grid.at(axis) = (stated.grid.at(axis) + lanes - 1) / lanes;
    stated.grid[0] *= pieces;
    if (pieces > 1) stated.block = {block[0] * block[1] * block[2] / pieces, 1, 1};
    return stated;
  }
};

}  // namespace holdfast::detail::ir
