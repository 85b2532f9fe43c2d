#include "check/threads.hpp"

#include <algorithm>

namespace holdfast::detail::check {
namespace {

using ptx::Box;
using ptx::Digits;
using ptx::Wide;

constexpr std::size_t first_block_digit = 3;

/// Halves the box along the digit that has the greatest `weight`, the lower half first.
std::optional<Digits> bisect(const ptx::Affine& offset, const Box& box, const OffsetTest& is_wanted,
                             const auto& weight, std::int64_t& budget) {
  const auto [low, high] = offset.over(box);
  if (!is_wanted(low, high)) return std::nullopt;
  if (low == high) return box.low;
  if (--budget < 0) return std::nullopt;
  std::size_t digit = 0;
  Wide greatest = -1;
  for (std::size_t i = 0; i < box.low.size(); ++i) {
    if (offset.factors.at(i) == 0 || box.low.at(i) == box.high.at(i) || weight(i, box) <= greatest)
      continue;
    digit = i;
    greatest = weight(i, box);
  }
  Box lower = box;
  Box upper = box;
  lower.high.at(digit) = (box.low.at(digit) + box.high.at(digit)) / 2;
  upper.low.at(digit) = lower.high.at(digit) + 1;
  const auto found = bisect(offset, lower, is_wanted, weight, budget);
  return found ? found : bisect(offset, upper, is_wanted, weight, budget);
}

}  // namespace

bool is_before(const Digits& a, const Digits& b) {
  return std::lexicographical_compare(a.rbegin(), a.rend(), b.rbegin(), b.rend());
}

std::optional<Digits> lowest_thread(const ptx::Touch& touch, const OffsetTest& is_wanted,
                                    std::int64_t& budget) {
  return bisect(
      touch.offset, touch.box, is_wanted, [](std::size_t digit, const Box&) { return Wide{digit}; },
      budget);
}

std::optional<Digits> misaligned_thread(const ptx::Touch& touch, std::uint64_t start,
                                        std::size_t alignment) {
  const auto is_misaligned = [&](const Digits& thread) {
    return (touch.offset.at(thread) + start) % alignment != 0;
  };
  if (is_misaligned(touch.box.low)) return touch.box.low;
  for (std::size_t digit = 0; digit < Digits().size(); ++digit) {
    Digits next = touch.box.low;
    if (++next.at(digit) <= touch.box.high.at(digit) && is_misaligned(next)) return next;
  }
  return std::nullopt;
}

std::optional<Digits> thread_of_other_block(const ptx::Touch& touch, Wide offset,
                                            const Digits& rival, std::int64_t& budget) {
  const OffsetTest holds = [&](Wide low, Wide high) { return low <= offset && offset <= high; };
  const auto reach = [&](std::size_t digit, const Box& box) {
    const Wide factor = touch.offset.factors.at(digit);
    return std::max(factor, -factor) * (box.high.at(digit) - box.low.at(digit));
  };
  for (std::size_t digit = first_block_digit; digit < rival.size(); ++digit) {
    Box below = touch.box;
    Box above = touch.box;
    below.high.at(digit) = std::min(below.high.at(digit), rival.at(digit) - 1);
    above.low.at(digit) = std::max(above.low.at(digit), rival.at(digit) + 1);
    for (const Box& side : {below, above}) {
      if (side.low.at(digit) > side.high.at(digit)) continue;
      if (const auto found = bisect(touch.offset, side, holds, reach, budget)) return found;
    }
  }
  return std::nullopt;
}

}  // namespace holdfast::detail::check
