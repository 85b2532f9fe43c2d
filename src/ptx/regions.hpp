// Parts a launch into boxes of threads that all go the same way, and gives each box's addresses as
// affine forms. A stencil has a few: its inside, its edges and its corners.
#pragma once

#include "ptx/affine.hpp"
#include "ptx/slice.hpp"

namespace holdfast::detail::ptx {

struct Region {
  struct Access {
    std::size_t statement;
    std::size_t bytes;
    bool writes;
    /// Whether every thread of the box makes it, whatever the data.
    bool is_certain;
    /// In bytes from the start of the argument. Nothing if it depends on data or on a param.
    std::optional<Affine> offset;
  };
  Box box;
  std::vector<Access> accesses;
};

struct Regions {
  /// Why the rest says nothing, or empty.
  std::string_view problem{};
  /// Those with an access. No thread is in two.
  std::vector<Region> all{};
};

/// `slice` watches one argument. Each step is taken from `budget`. As in `Walker`, a way that
/// depends on something unknown and leads past the end of the buffer is taken to be one that no
/// thread goes.
Regions regions_of(const Slice& slice, const Grid& grid, std::span<const Argument> arguments,
                   std::int64_t& budget);

}  // namespace holdfast::detail::ptx
