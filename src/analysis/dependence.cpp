#include "analysis/dependence.hpp"

#include <numeric>

#include "analysis/solver.hpp"

namespace holdfast::detail::analysis {
namespace {

/// One access, in a box whose threads' groups have an affine number.
struct Piece {
  Box box;
  Affine offset;
  Affine group;
  Affine::Range bytes;  // all that it may touch
  Wide width;
  bool writes;
};

/// With threads in groups of `size`. Nothing if the budget runs out.
std::optional<std::vector<Piece>> pieces_of(const Placed<Regions>& placed, Wide shift,
                                            std::uint64_t size, std::int64_t& budget) {
  static const kernel::Arithmetic division = kernel::arithmetic_of("div.u64");
  std::vector<Piece> pieces;
  for (const Region& region : placed.accesses->all) {
    for (std::vector open{region.box}; !open.empty();) {
      budget -= 8;
      if (budget < 0) return std::nullopt;
      const std::array<Symbolic, 2> inputs{open.back().thread_number(placed.grid) * placed.stride,
                                           Affine{size}};
      const Symbolic group = evaluate(division, inputs, open.back(), Splits::allowed);
      if (const auto* cut = std::get_if<Cut>(&group)) {
        if (const std::optional<Box> high = open.back().apply(*cut)) open.push_back(*high);
        continue;
      }
      const std::size_t first = pieces.size();
      for (const BoxAccess& access : region.accesses) {
        const Affine offset = open.back().carried_over(*access.offset, region.box) + Affine{shift};
        const auto is_same = [&](const Piece& one) {
          return one.offset == offset && one.width == access.bytes;
        };
        const std::span own = std::span(pieces).subspan(first);
        budget -= 2 + std::ssize(own) / 4;
        if (const auto same = std::ranges::find_if(own, is_same); same != own.end()) {
          same->writes = same->writes || access.writes;
          continue;
        }
        const auto [low, high] = offset.over(open.back());
        pieces.push_back({open.back(),
                          offset,
                          std::get<Affine>(group),
                          {low, high + access.bytes - 1},
                          access.bytes,
                          access.writes});
      }
      open.pop_back();
    }
  }
  return pieces;
}

/// Calls `holds(x, y)` for each two whose `key` ranges meet, while that returns true and the budget
/// lasts. Returns whether it got to the end.
bool for_all_that_meet(const std::vector<Piece>& a, const std::vector<Piece>& b, const auto& key,
                       std::int64_t& budget, const auto& holds) {
  std::vector<std::pair<Affine::Range, const Piece*>> sorted;
  for (const Piece& piece : b) sorted.emplace_back(key(piece), &piece);
  std::ranges::stable_sort(sorted, {}, [](const auto& one) { return one.first.low; });
  std::vector<Wide> furthest;  // that any up to each reaches
  for (const auto& [range, piece] : sorted)
    furthest.push_back(furthest.empty() ? range.high : std::max(furthest.back(), range.high));
  for (const Piece& x : a) {
    const auto [low, high] = key(x);
    for (auto y = sorted.begin() + (std::ranges::lower_bound(furthest, low) - furthest.begin());
         y != sorted.end() && y->first.low <= high; ++y) {
      if (--budget < 0 || (y->first.high >= low && !holds(x, *y->second))) return false;
    }
  }
  return true;
}

Affine::Range bytes_of(const Piece& piece) { return piece.bytes; }
bool is_zero(const std::optional<Affine::Range>& range) {
  return !range || (range->low == 0 && range->high == 0);
}

std::optional<Affine::Range> groups_apart(const Piece& x, const Piece& y, std::int64_t& budget) {
  return difference_where({x.box, x.offset, x.group}, {y.box, y.offset, y.group},
                          {1 - x.width, y.width - 1}, budget);
}

/// Whether a thread at a corner of `x` is found to share a byte with one of another group in `y`.
bool has_witness(const Piece& x, const Piece& y, std::int64_t& budget) {
  for (const Digits& thread : x.box.corners()) {
    const Wide start = x.offset.at(thread);
    const RangeTest overlaps = [&](Wide low, Wide high) {
      return low < start + x.width && start < high + y.width;
    };
    std::int64_t left = 128;
    const std::optional<Digits> other = any_thread(y.offset, y.box, overlaps, left);
    budget -= 128 - left;
    if (other && y.group.at(*other) != x.group.at(thread)) return true;
  }
  return false;
}

/// `same_thread` here means the same group.
Dependence between_groups(const Placed<Regions>& a, const Placed<Regions>& b, Wide distance,
                          std::uint64_t size, std::int64_t& budget) {
  const auto earlier = pieces_of(a, 0, size, budget);
  const auto later = pieces_of(b, distance, size, budget);
  if (!earlier || !later) return Dependence::unknown;
  Dependence found = Dependence::none;
  const bool is_whole =
      for_all_that_meet(*earlier, *later, bytes_of, budget, [&](const Piece& x, const Piece& y) {
        const std::optional<Affine::Range> apart =
            x.writes || y.writes ? groups_apart(x, y, budget) : std::nullopt;
        if (apart) found = std::max(found, Dependence::same_thread);
        if (is_zero(apart)) return true;
        found = has_witness(x, y, budget) || has_witness(y, x, budget) ? Dependence::any
                                                                       : Dependence::unknown;
        return found == Dependence::unknown;  // another pair may yet have a witness
      });
  return is_whole || found == Dependence::any ? found : Dependence::unknown;
}

Footprint::Threads threads_of(const Placed<Footprint>& placed, std::size_t granule) {
  const Footprint::Threads own = placed.accesses->granules[granule];
  return own.any() ? Footprint::Threads{own.first * placed.stride, own.last * placed.stride} : own;
}

}  // namespace

Dependence dependence(const Placed<Regions>& a, const Placed<Regions>& b, std::int64_t distance,
                      std::uint64_t block, std::int64_t& budget) {
  const Dependence of_threads = between_groups(a, b, distance, 1, budget);
  if (of_threads <= Dependence::same_thread) return of_threads;
  const Dependence of_blocks = between_groups(a, b, distance, block, budget);
  return of_blocks == Dependence::same_thread ? Dependence::same_block : of_blocks;
}

Dependence dependence(const Placed<Footprint>& a, const Placed<Footprint>& b, std::int64_t distance,
                      std::uint64_t block) {
  if (distance < 0) return dependence(b, a, -distance, block);
  const Footprint& earlier = *a.accesses;
  const Footprint& later = *b.accesses;
  if (!earlier.problem.empty() || !later.problem.empty()) return Dependence::unknown;
  const auto start = static_cast<std::size_t>(distance);
  const std::size_t step = std::gcd(std::gcd(earlier.granule, later.granule), start);
  const std::size_t end = std::min(earlier.granules.size() * earlier.granule,
                                   start + later.granules.size() * later.granule);
  Dependence found = Dependence::none;
  for (std::size_t at = start; at < end; at += step) {
    const Footprint::Threads x = threads_of(a, at / earlier.granule);
    const Footprint::Threads y = threads_of(b, (at - start) / later.granule);
    if (!x.any() || !y.any()) continue;
    const std::uint32_t first = std::min(x.first, y.first);
    const std::uint32_t last = std::max(x.last, y.last);
    if (first / block != last / block) return Dependence::any;
    found = std::max(found, first == last ? Dependence::same_thread : Dependence::same_block);
  }
  return found;
}

bool is_one_to_one(std::span<const Placed<Regions>> all, std::int64_t& budget) {
  std::vector<Piece> pieces;
  for (const Placed<Regions>& placed : all) {
    const auto own = pieces_of(placed, 0, 1, budget);
    if (!own) return false;
    pieces.insert(pieces.end(), own->begin(), own->end());
  }
  const auto threads = [](const Piece& piece) { return piece.group.over(piece.box); };
  return for_all_that_meet(
             pieces, pieces, bytes_of, budget,
             [&](const Piece& x, const Piece& y) { return is_zero(groups_apart(x, y, budget)); }) &&
         for_all_that_meet(pieces, pieces, threads, budget, [&](const Piece& x, const Piece& y) {
           return is_zero(difference_where({x.box, x.group, x.offset}, {y.box, y.group, y.offset},
                                           {0, 0}, budget));
         });
}

bool is_one_to_one(std::span<const Placed<Footprint>> all) {
  constexpr std::uint32_t nobody = ~std::uint32_t{0};
  std::vector<std::uint32_t> owners;
  std::vector<bool> owns;
  for (const Placed<Footprint>& placed : all) {
    const Footprint& footprint = *placed.accesses;
    if (!footprint.problem.empty() || footprint.granule != all[0].accesses->granule) return false;
    owners.resize(std::max(owners.size(), footprint.granules.size()), nobody);
    for (std::size_t i = 0; i < footprint.granules.size(); ++i) {
      const auto [first, last] = threads_of(placed, i);
      if (first > last || (first == last && owners[i] == first)) continue;
      if (first >= owns.size()) owns.resize(2 * std::size_t{first} + 1);
      if (first != last || owners[i] != nobody || owns[first]) return false;
      owners[i] = first;
      owns[first] = true;
    }
  }
  return true;
}

std::set<std::int64_t> distances_between(const Affine& index, const Affine& home, const Box& box,
                                         std::size_t most) {
  constexpr Wide furthest = 1 << 28U;
  const Affine form = index - home;
  const auto [low, high] = form.over(box);
  if (low < -furthest || high > furthest) return {};
  std::set values{static_cast<std::int64_t>(form.at(box.low))};
  for (std::size_t i = 0; i < form.factors.size(); ++i) {
    for (std::int64_t step = box.low.at(i); form.factors.at(i) != 0 && step < box.high.at(i);
         ++step) {
      for (const std::int64_t value : std::set(values)) values.insert(value + form.factors.at(i));
      if (values.size() > most) return {};
    }
  }
  return values;
}

std::optional<Digits> thread_of_other_block(const Affine& offset, const Box& box, Wide wanted,
                                            const Digits& rival, std::int64_t& budget) {
  const RangeTest holds = [&](Wide low, Wide high) { return low <= wanted && wanted <= high; };
  for (std::size_t digit = first_block_axis; digit < axes; ++digit) {
    Box below = box;
    Box above = box;
    below.high.at(digit) = std::min(below.high.at(digit), rival.at(digit) - 1);
    above.low.at(digit) = std::max(above.low.at(digit), rival.at(digit) + 1);
    for (const Box& side : {below, above}) {
      if (side.low.at(digit) > side.high.at(digit)) continue;
      if (const auto found = any_thread(offset, side, holds, budget)) return found;
    }
  }
  return std::nullopt;
}

}  // namespace holdfast::detail::analysis
