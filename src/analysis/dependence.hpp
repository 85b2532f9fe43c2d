// The one question about two launches: which of their threads touch the same bytes?
#pragma once

#include <set>

#include "analysis/footprint.hpp"

namespace holdfast::detail::analysis {

/// How far apart two threads can be that touch one byte, if one of them writes it. The answer may
/// be further than the truth, but never nearer.
enum class Dependence : std::uint8_t {
  none,
  same_thread,
  same_block,
  any,      ///< two such threads of different blocks were found
  unknown,  ///< none were, but nothing is proved
};

/// What a launch does to one argument, as `Regions` in the exact style with no access that has a
/// problem, or as a `Footprint`; and where its threads run. Thread `i` is thread `i * stride`
/// there.
template <class Accesses>
struct Placed {
  const Accesses* accesses;
  Grid grid;
  std::uint32_t stride = 1;
};

/// The second argument starts `distance` bytes after the first, and threads are dealt into blocks
/// of `block`. The cost grows with the number of boxes, and not with that of threads.
Dependence dependence(const Placed<Regions>& a, const Placed<Regions>& b, std::int64_t distance,
                      std::uint64_t block, std::int64_t& budget);
Dependence dependence(const Placed<Footprint>& a, const Placed<Footprint>& b, std::int64_t distance,
                      std::uint64_t block);

/// Whether it is proved that, in these accesses to one range together, no element has two threads
/// and no thread two elements.
bool is_one_to_one(std::span<const Placed<Regions>> all, std::int64_t& budget);
bool is_one_to_one(std::span<const Placed<Footprint>> all);

/// Each value that `index - home` has in the box; none if they are more than `most`, or large.
std::set<std::int64_t> distances_between(const Affine& index, const Affine& home, const Box& box,
                                         std::size_t most);

/// A thread of the box, which has no split digit, that accesses `wanted` from another block than
/// `rival`'s.
std::optional<Digits> thread_of_other_block(const Affine& offset, const Box& box, Wide wanted,
                                            const Digits& rival, std::int64_t& budget);

}  // namespace holdfast::detail::analysis
