// An address is nearly always a number in mixed radix, so an equation between two falls apart into
// small ones, a digit at a time (Maslov's delinearisation). Each of those then bounds its own part
// of what is wanted.
#include "analysis/solver.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace holdfast::detail::analysis {
namespace {

using Range = Affine::Range;

/// An unknown from 0 to `most`, with its factors. The first is positive.
struct Term {
  std::int64_t given;
  Wide wanted;
  Wide most;
};
using Terms = std::span<const Term>;

Wide ceiling_divided(Wide a, Wide positive) { return -floor_divided(-a, positive); }

Range sum_of(Terms terms, const auto& factor) {
  Range range{0, 0};
  for (const Term& term : terms)
    (factor(term) < 0 ? range.low : range.high) += factor(term) * term.most;
  return range;
}

Wide most_given(Terms terms) {
  return sum_of(terms, [](const Term& term) { return Wide{term.given}; }).high;
}

std::int64_t common_factor(Terms terms) {
  std::int64_t factor = 0;
  for (const Term& term : terms) factor = std::gcd(factor, term.given);
  return factor;
}

/// Takes each unknown in turn out of what is wanted, by a multiple of the equation.
std::optional<Range> by_elimination(Terms terms, Range sum) {
  Range range = sum_of(terms, [](const Term& term) { return term.wanted; });
  for (const Term& pivot : terms) {
    const Range rest = sum_of(terms, [&](const Term& term) {
      return pivot.given * term.wanted - pivot.wanted * term.given;
    });
    const auto [least, most] = std::minmax({pivot.wanted * sum.low, pivot.wanted * sum.high});
    range = {std::max(range.low, ceiling_divided(least + rest.low, pivot.given)),
             std::min(range.high, floor_divided(most + rest.high, pivot.given))};
  }
  return range.low <= range.high ? std::optional(range) : std::nullopt;
}

/// The terms are sorted by their first factors, whose products add up to something in `sum`.
std::optional<Range> solve(Terms terms, Range sum, std::int64_t& budget) {
  constexpr Wide most_cases = 3;
  const Wide unit = std::max<std::int64_t>(common_factor(terms), 1);
  sum = {ceiling_divided(std::max<Wide>(sum.low, 0), unit) * unit,
         floor_divided(std::min(sum.high, most_given(terms)), unit) * unit};
  if (sum.low > sum.high) return std::nullopt;
  budget -= std::ssize(terms);

  // The upper terms add up to a multiple of their common factor, and the lower leave few choices.
  std::size_t cut = 0;
  Range multiples{0, most_cases};
  for (std::size_t i = 1; i < terms.size() && budget > 0; ++i) {
    const Wide step = common_factor(terms.subspan(i));
    const Range own{ceiling_divided(std::max<Wide>(sum.low - most_given(terms.first(i)), 0), step),
                    floor_divided(std::min(sum.high, most_given(terms.subspan(i))), step)};
    if (own.high - own.low < multiples.high - multiples.low)
      std::tie(cut, multiples) = std::pair(i, own);
  }
  const std::optional<Range> bound = by_elimination(terms, sum);
  if (cut == 0 || !bound) return bound;

  std::optional<Range> all;
  for (Wide multiple = multiples.low; multiple <= multiples.high; ++multiple) {
    const Wide upper_sum = multiple * common_factor(terms.subspan(cut));
    const auto upper = solve(terms.subspan(cut), {upper_sum, upper_sum}, budget);
    const auto lower =
        upper ? solve(terms.first(cut), {sum.low - upper_sum, sum.high - upper_sum}, budget)
              : std::nullopt;
    if (!lower) continue;
    const Range both{upper->low + lower->low, upper->high + lower->high};
    all = all ? Range{std::min(all->low, both.low), std::max(all->high, both.high)} : both;
  }
  if (all) all = {std::max(all->low, bound->low), std::min(all->high, bound->high)};
  return all && all->low <= all->high ? all : std::nullopt;
}

/// Halves the box along the digit that has the greatest `weight`, the lower half first.
std::optional<Digits> bisect(const Affine& form, const Box& box, const RangeTest& is_wanted,
                             const auto& weight, std::int64_t& budget) {
  const auto [low, high] = form.over(box);
  if (!is_wanted(low, high)) return std::nullopt;
  if (low == high) return box.low;
  if (--budget < 0) return std::nullopt;
  std::size_t digit = 0;
  Wide greatest = -1;
  for (std::size_t i = 0; i < box.low.size(); ++i) {
    if (form.factors.at(i) == 0 || box.low.at(i) == box.high.at(i) || weight(i, box) <= greatest)
      continue;
    digit = i;
    greatest = weight(i, box);
  }
  Box lower = box;
  const Box upper = *lower.apply({digit, (box.low.at(digit) + box.high.at(digit)) / 2 + 1});
  const auto found = bisect(form, lower, is_wanted, weight, budget);
  return found ? found : bisect(form, upper, is_wanted, weight, budget);
}

}  // namespace

std::optional<Range> difference_where(const BoxForm& a, const BoxForm& b, Range gap,
                                      std::int64_t& budget) {
  std::vector<Term> terms;
  Wide given = a.given.constant - b.given.constant;
  const Wide wanted = a.wanted.constant - b.wanted.constant;
  Range apart{wanted, wanted};  // what the equation has no say in
  for (const auto& [side, sign] : {std::pair{&a, 1}, {&b, -1}}) {
    for (std::size_t i = 0; i < side->box.low.size(); ++i) {
      Term term{sign * side->given.factors.at(i), Wide{sign} * side->wanted.factors.at(i),
                side->box.high.at(i) - side->box.low.at(i)};
      // Each is counted from the end at which it gives least.
      const Wide start = (term.given < 0 ? side->box.high : side->box.low).at(i);
      given += term.given * start;
      apart = {apart.low + term.wanted * start, apart.high + term.wanted * start};
      if (term.given < 0) term = {-term.given, -term.wanted, term.most};
      if (term.given == 0) (term.wanted < 0 ? apart.low : apart.high) += term.wanted * term.most;
      if (term.given != 0 && term.most > 0) terms.push_back(term);
    }
  }
  std::ranges::stable_sort(terms, {}, &Term::given);
  const std::optional<Range> found = solve(terms, {gap.low - given, gap.high - given}, budget);
  return found ? std::optional(Range{found->low + apart.low, found->high + apart.high})
               : std::nullopt;
}

std::optional<Digits> lowest_thread(const Affine& form, const Box& box, const RangeTest& is_wanted,
                                    std::int64_t& budget) {
  return bisect(
      form, box, is_wanted, [](std::size_t digit, const Box&) { return Wide{digit}; }, budget);
}

std::optional<Digits> any_thread(const Affine& form, const Box& box, const RangeTest& is_wanted,
                                 std::int64_t& budget) {
  const auto reach = [&](std::size_t digit, const Box& part) {
    const Wide factor = form.factors.at(digit);
    return std::max(factor, -factor) * (part.high.at(digit) - part.low.at(digit));
  };
  return bisect(form, box, is_wanted, reach, budget);
}

}  // namespace holdfast::detail::analysis
