// Parts a launch into boxes of threads that all go the same way, and gives each box's addresses as
// affine forms. So the size of a launch costs nothing.
#pragma once

#include "analysis/walk.hpp"

namespace holdfast::detail::analysis {

inline constexpr std::string_view too_much_to_follow = "its loops or indices do too much to follow";

struct Region {
  Box box;
  std::vector<BoxAccess> accesses;
  bool may_trap;
};

struct Regions {
  /// Why the rest says nothing, or empty.
  std::string_view problem{};
  /// Those with an access or a trap. No thread is in two.
  std::vector<Region> all{};
};

/// `slice` watches one argument. Each step is taken from `budget`.
Regions regions_of(const Slice& slice, const Launch& launch, Style style, std::int64_t& budget);

/// Why the access cannot be relied on, or empty: its index is unknown, or it leaves its argument.
std::string_view problem_with(const BoxAccess& access, const Box& box, const Launch& launch);

/// The bytes of an argument that a launch may touch at an index that is known.
struct Reach {
  /// From the argument's start. The end is not included.
  struct Range {
    Wide begin = 0;
    Wide end = 0;
  };
  /// By whether it writes, and whether that is certain.
  std::array<std::array<Range, 2>, 2> ranges{};
  /// If not, the budget ran out, and these are only what was seen at both ends of the launch.
  bool is_whole = true;
  /// Whether a loop's end is unknown. Only its first rounds count then.
  bool has_open_loop = false;
};
/// As `regions_of`. Every range starts as empty, at the argument's start.
Reach reach_of(const Slice& slice, const Launch& launch, std::int64_t& budget);

/// All the bytes of an argument that a launch may touch.
struct Bounds {
  enum class Are : std::uint8_t {
    unknown,
    seen_at_ends,  ///< of loops whose middles were passed over
    proved,
  };
  Are are = Are::unknown;
  /// These are empty if it touches nothing.
  Reach::Range possible{};
  Reach::Range certain{};
};
/// As `regions_of`. The argument's length does not count.
Bounds bounds_of(const Slice& slice, Launch launch, std::int64_t& budget);

// For these, `slice` watches all.

/// The first threads of a launch, beyond which none stores or traps.
struct BusyThreads {
  std::uint64_t count = 0;
  /// At these blocks, all of them that come there take the same edge.
  std::vector<Turn> turns{};
};
/// All threads and no turns, if nothing better is found.
BusyThreads busy_threads(const Slice& slice, Launch launch, std::int64_t& budget);

/// The cost and the stalls of the thread that takes longest, whatever the data; nothing if that is
/// not found.
std::optional<std::size_t> time_of_slowest(const Slice& slice, const Launch& launch,
                                           std::int64_t& budget);

/// About the most that a thread does, from a sample of them; nothing if it may not end.
std::optional<std::size_t> cost_of_thread(const Slice& slice, const Launch& launch,
                                          std::int64_t& budget);

/// Whether it is proved that no thread ends while another still has to meet it.
bool ends_together(const Slice& slice, const Launch& launch, std::int64_t& budget);

}  // namespace holdfast::detail::analysis
