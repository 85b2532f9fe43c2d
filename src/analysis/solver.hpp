// Linear questions about boxes of integers.
#pragma once

#include <functional>

#include "analysis/affine.hpp"

namespace holdfast::detail::analysis {

/// A form over its box.
struct BoxForm {
  const Box& box;
  const Affine& given;
  const Affine& wanted;
};

/// Take a thread of each box, such that `a.given - b.given` lies in `gap`. The result holds every
/// value that `a.wanted - b.wanted` then has. Nothing if there is no such pair. It may be too wide,
/// and is so at once if `budget` has run out.
std::optional<Affine::Range> difference_where(const BoxForm& a, const BoxForm& b, Affine::Range gap,
                                              std::int64_t& budget);

/// Whether a value from `low` to `high`, both included, may be one that is looked for. The answer
/// must be exact if they are equal.
using RangeTest = std::function<bool(Wide low, Wide high)>;

/// These find a thread of the box at which the form passes the test, by halving the box. They give
/// nothing too if `budget` runs out. The first gives the lowest; the second is quicker.
std::optional<Digits> lowest_thread(const Affine& form, const Box& box, const RangeTest& is_wanted,
                                    std::int64_t& budget);
std::optional<Digits> any_thread(const Affine& form, const Box& box, const RangeTest& is_wanted,
                                 std::int64_t& budget);

}  // namespace holdfast::detail::analysis
