// Finds a thread of a box whose access has some property, without trying each.
#pragma once

#include "ptx/touches.hpp"

namespace holdfast::detail::check {

/// Whether `a` has the lower number in its launch.
bool is_before(const ptx::Digits& a, const ptx::Digits& b);

/// Whether an access that starts from `low` to `high`, both included, may be the one wanted. The
/// answer must be exact if they are equal.
using OffsetTest = std::function<bool(ptx::Wide low, ptx::Wide high)>;

/// Nothing too if `budget` runs out.
std::optional<ptx::Digits> lowest_thread(const ptx::Touch& touch, const OffsetTest& is_wanted,
                                         std::int64_t& budget);

/// One whose offset, plus `start`, is not a multiple of `alignment`.
std::optional<ptx::Digits> misaligned_thread(const ptx::Touch& touch, std::uint64_t start,
                                             std::size_t alignment);

/// One that accesses `offset`, from another block than `rival`'s.
std::optional<ptx::Digits> thread_of_other_block(const ptx::Touch& touch, ptx::Wide offset,
                                                 const ptx::Digits& rival, std::int64_t& budget);

}  // namespace holdfast::detail::check
