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
    std::size_t spare_bytes = 0;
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

/// The bytes of an argument that a launch may touch at an index that is known.
struct Reach {
  /// From the argument's start. The end is not included.
  struct Range {
    Wide begin = 0;
    Wide end = 0;
  };
  std::array<std::array<Range, 2>, 2>
      ranges{};  // by whether it writes, and whether that is certain
  /// If not, the budget ran out, and these are only what was seen at both ends of the launch.
  bool is_whole = true;
  /// Whether a loop's end is unknown. Only its first rounds count then.
  bool has_open_loop = false;
};
/// As `regions_of`. Every range starts as empty, at the argument's start.
Reach reach_of(const Slice& slice, const Grid& grid, std::span<const Argument> arguments,
               std::int64_t& budget);

/// The cost and the stalls of the thread that takes longest, whatever the data; nothing if that is
/// not found. `slice` watches all.
std::optional<std::size_t> time_of_slowest(const Slice& slice, const Grid& grid,
                                           std::span<const Argument> arguments,
                                           std::int64_t& budget);

}  // namespace holdfast::detail::ptx
