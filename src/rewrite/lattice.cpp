#include "rewrite/lattice.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <vector>

namespace holdfast::detail::rewrite {
namespace {

std::int64_t nearest_multiple(std::int64_t number, std::int64_t of) {
  return static_cast<std::int64_t>(analysis::floor_divided(number + of / 2, of));
}

/// Adds axes until every distance is near. A pitch is close to the least far distance, or to the
/// least far gap between two.
void search(const Lattice& lattice, const std::set<std::int64_t>& distances,
            std::vector<Lattice>& found) {
  if (std::ranges::all_of(distances, [&](std::int64_t one) { return lattice.is_near(one); }))
    return found.push_back(lattice);
  if (lattice.axes == lattice.pitches.size()) return;
  const std::size_t last = lattice.axes - 1;
  std::set<std::int64_t> places{0};  // along the last axis
  for (const std::int64_t distance : distances) places.insert(lattice.offset_of(distance).at(last));
  std::set<std::int64_t> lengths;
  std::set<std::int64_t> gaps;
  for (auto place = places.begin(); place != places.end(); ++place) {
    lengths.insert(std::abs(*place));
    if (place != places.begin()) gaps.insert(*place - *std::prev(place));
  }
  std::set<std::int64_t> sides;
  for (const auto* candidates : {&lengths, &gaps}) {
    const auto least = candidates->upper_bound(Lattice::most_reach);
    for (std::int64_t by = -Lattice::most_reach;
         least != candidates->end() && by <= Lattice::most_reach; ++by)
      sides.insert(std::max(*least + by, Lattice::most_reach));
  }
  for (const std::int64_t side : sides) {
    Lattice wider = lattice;
    wider.pitches.at(wider.axes++) = side * lattice.pitches.at(last);
    search(wider, distances, found);
  }
}

}  // namespace

void Cuboid::cover(const Cuboid& other, const Cell& by, std::int64_t sign) {
  for (std::size_t axis = 0; axis < low.size(); ++axis) {
    low[axis] = std::min(low[axis], other.low[axis] + sign * by[axis]);
    high[axis] = std::max(high[axis], other.high[axis] + sign * by[axis]);
  }
}

Cell Lattice::offset_of(std::int64_t distance) const {
  if (period != 0) distance -= nearest_multiple(distance, period) * period;
  Cell offset{};
  for (std::size_t axis = axes; axis-- > 0;) {
    offset.at(axis) = nearest_multiple(distance, pitches.at(axis));
    distance -= offset.at(axis) * pitches.at(axis);
  }
  return offset;
}

bool Lattice::is_near(std::int64_t distance) const {
  return std::ranges::all_of(offset_of(distance),
                             [](std::int64_t x) { return std::abs(x) <= most_reach; });
}

std::optional<std::int64_t> Lattice::straightened(std::int64_t distance, const Affine& home,
                                                  const Box& box) const {
  const Cuboid cells = cells_of(home, box);
  Cell offset = offset_of(distance);
  std::int64_t straight = 0;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    straight += offset.at(axis) * pitches.at(axis);
    if (axis + 1 == axes) break;
    const auto carry = [&](const Cell& from) {
      return analysis::floor_divided(from.at(axis) + offset.at(axis),
                                     pitches.at(axis + 1) / pitches.at(axis));
    };
    if (carry(cells.low) != carry(cells.high)) return std::nullopt;
    offset.at(axis + 1) += static_cast<std::int64_t>(carry(cells.low));
  }
  return offset_of(straight) == offset ? std::optional(straight) : std::nullopt;
}

Cuboid Lattice::cells_of(const Affine& index, const Box& box) const {
  const auto narrow = [](Wide x) { return static_cast<std::int64_t>(x); };
  Cuboid cells;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    // Whole multiples of the next pitch do not move a cell along this axis.
    const std::int64_t next = axis + 1 < axes ? pitches.at(axis + 1) : 0;
    Affine rest = index;
    if (next != 0) {
      for (std::int64_t& factor : rest.factors) factor %= next;
      rest.constant -= analysis::floor_divided(rest.over(box).low, next) * next;
    }
    auto [low, high] = rest.over(box);
    if (next != 0 && high >= next) std::tie(low, high) = std::pair(0, next - 1);
    cells.low.at(axis) = narrow(analysis::floor_divided(low, pitches.at(axis)));
    cells.high.at(axis) = narrow(analysis::floor_divided(high, pitches.at(axis)));
  }
  return cells;
}

std::optional<Lattice> fit_lattice(const std::set<std::int64_t>& distances, std::int64_t count) {
  std::vector<Lattice> found;
  search({}, distances, found);
  if (count != 0) search({.period = count}, distances, found);
  if (found.empty()) return std::nullopt;
  return std::ranges::min(found, {}, [&](const Lattice& lattice) {
    Cuboid reach;
    std::int64_t length = 0;
    for (const std::int64_t distance : distances) {
      reach.cover({}, lattice.offset_of(distance));
      for (const std::int64_t x : lattice.offset_of(distance)) length += std::abs(x);
    }
    const bool is_ragged = count % lattice.pitches.at(lattice.axes - 1) != 0;
    return std::tuple(lattice.axes, reach.volume(), is_ragged, length, lattice.period);
  });
}

}  // namespace holdfast::detail::rewrite
