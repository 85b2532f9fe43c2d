#include "ptx/tile_cells.hpp"

#include <algorithm>
#include <bit>

namespace holdfast::detail::ptx {
namespace {

std::string over(Prelude& code, const std::string& value, std::int64_t divisor) {
  const auto number = static_cast<std::uint64_t>(divisor);
  if (number == 1) return value;
  return std::has_single_bit(number) ? code.value("shr.u32", 4, value, std::countr_zero(number))
                                     : code.value("div.u32", 4, value, number);
}

std::string modulo(Prelude& code, const std::string& value, std::int64_t divisor) {
  return std::has_single_bit(static_cast<std::uint64_t>(divisor))
             ? code.value("and.b32", 4, value, divisor - 1)
             : code.value("mad.lo.s32", 4, over(code, value, divisor), -divisor, value);
}

/// One digit of a number whose digits, x first, have these radices.
std::string digit_of(Prelude& code, std::string number, const Cell& radices, std::size_t axis,
                     std::size_t axes) {
  for (std::size_t lower = 0; lower < axis; ++lower) number = over(code, number, radices.at(lower));
  return axis + 1 < axes ? modulo(code, number, radices.at(axis)) : number;
}

}  // namespace

std::pair<std::int64_t, std::int64_t> TileCell::range_in_tile(std::size_t axis) const {
  if (axis + 1 < tiles_.lattice.axes) return {0, tiles_.tile.at(axis) - 1};
  const std::int64_t planes = tiles_.tile.at(axis) * tiles_.block / tiles_.cells();
  return {number_ * planes, (number_ + 1) * planes - 1};
}

std::string TileCell::in_tile(std::size_t axis) const {
  const std::string own =
      digit_of(code_, code_.special("%tid.x"), tiles_.tile, axis, tiles_.lattice.axes);
  return code_.value("add.s32", 4, own, range_in_tile(axis).first);
}

std::string TileCell::in_domain(std::size_t axis) const {
  const std::string block =
      digit_of(code_, code_.special("%ctaid.x"),
               {tiles_.blocks(0), tiles_.blocks(1), tiles_.blocks(2)}, axis, tiles_.lattice.axes);
  const std::string start = code_.value("mad.lo.s32", 4, block, tiles_.core(axis),
                                        tiles_.domain.low.at(axis) + tiles_.halo.low.at(axis));
  return code_.value("add.s32", 4, start, in_tile(axis));
}

std::string TileCell::element() const {
  const Lattice& lattice = tiles_.lattice;
  const TileCell first(tiles_, code_, 0);
  std::string index = first.in_domain(0);
  std::int64_t before = -tiles_.halo.low[0];  // how far below 0 it can be
  for (std::size_t axis = 1; axis < lattice.axes; ++axis) {
    index = code_.value("mad.lo.s32", 4, first.in_domain(axis), lattice.pitches.at(axis), index);
    before -= tiles_.halo.low.at(axis) * lattice.pitches.at(axis);
  }
  const std::int64_t further =
      range_in_tile(lattice.axes - 1).first * lattice.pitches.at(lattice.axes - 1);
  if (lattice.period == 0) return code_.value("add.s32", 4, index, further);
  return modulo(
      code_,
      code_.value("add.s32", 4, index, further + (before / lattice.period + 1) * lattice.period),
      lattice.period);
}

std::string TileCell::shared_base(std::size_t field) const {
  return code_.value("mad.lo.u32", 4, code_.special("%tid.x"), tiles_.fields[field].element_bytes,
                     code_.value("mov.u32", 4, "hf_tile"));
}

std::int64_t TileCell::shared_offset(std::size_t field, const Cell& offset) const {
  const std::int64_t cells = number_ * tiles_.block + offset[0] +
                             tiles_.tile[0] * (offset[1] + tiles_.tile[1] * offset[2]);
  return tiles_.shared_offset(field) +
         cells * static_cast<std::int64_t>(tiles_.fields[field].element_bytes);
}

std::string TileCell::both(const std::string& a, const std::string& b) const {
  return a.empty() || b.empty() ? a + b : code_.value("and.pred", 0, a, b);
}

std::string TileCell::is_between(const std::string& value, std::int64_t low,
                                 std::int64_t high) const {
  return code_.fresh("setp.le.u32", 0, code_.fresh("sub.s32", 4, value, low), high - low);
}

std::array<std::string, 7> TileCell::owner(const Tiles::Threads& threads) const {
  std::array<std::string, 7> found;
  std::string& exists = found.back();
  DigitOrder order = usual_order;
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t i) { return threads.factors.at(i); });
  std::string rest = code_.value("sub.s32", 4, element(), threads.origin);
  std::int64_t most = (std::int64_t{1} << 32U) - 1;  // that `rest` can be
  for (const std::size_t digit : order) {
    const std::int64_t factor = threads.factors.at(digit);
    if (factor == 0) {
      found.at(digit) = code_.value("ld.param.u32", 4, "[hf_zero]");
      continue;
    }
    const std::int64_t end = factor * threads.grid.radices().at(digit);
    if (most >= end) exists = both(exists, code_.value("setp.lt.u32", 0, rest, end));
    found.at(digit) = over(code_, rest, factor);
    rest = modulo(code_, rest, factor);
    most = factor - 1;
  }
  if (most > 0) exists = both(exists, code_.value("setp.eq.u32", 0, rest, 0));
  return found;
}

std::string TileCell::is_within(const Cuboid& margin, const std::string& test) const {
  struct Side {
    std::string distance;  // of the cell from that side of the tile
    std::int64_t least;
  };
  std::vector<Side> sides;
  for (std::size_t axis = 0; axis < tiles_.lattice.axes; ++axis) {
    const auto [first, last] = range_in_tile(axis);
    const std::int64_t end = tiles_.tile.at(axis) - 1;
    if (const std::int64_t least = margin.low.at(axis) - tiles_.halo.low.at(axis); first < least)
      sides.push_back({in_tile(axis), least});
    if (const std::int64_t least = tiles_.halo.high.at(axis) - margin.high.at(axis);
        end - last < least)
      sides.push_back({code_.value("sub.s32", 4, end, in_tile(axis)), least});
  }
  if (sides.empty()) return test;

  // Sides mostly close in at one pace, so the distance to the nearest serves step after step.
  const std::int64_t least = std::ranges::min(sides, {}, &Side::least).least;
  std::string nearest;
  std::string others;
  for (const Side& side : sides) {
    if (side.least > least + 1) {
      others = both(others, code_.fresh("setp.ge.s32", 0, side.distance, side.least));
      continue;
    }
    const std::string distance = code_.value("sub.s32", 4, side.distance, side.least - least);
    nearest = nearest.empty() ? distance : code_.value("min.s32", 4, nearest, distance);
  }
  if (!test.empty()) nearest = code_.value("selp.s32", 4, nearest, -1, test);
  return both(others, code_.fresh("setp.ge.s32", 0, nearest, least));
}

std::string TileCell::may_change(const Tiles::Field& field) const {
  const Lattice& lattice = tiles_.lattice;
  std::string test;
  for (std::size_t axis = 0; axis < lattice.axes; ++axis) {
    const bool is_last = axis + 1 == lattice.axes;
    const std::int64_t pitch = lattice.pitches.at(axis);
    const std::int64_t span = is_last ? field.count : lattice.pitches.at(axis + 1);
    const std::int64_t low = field.changed.low.at(axis) * pitch;
    const std::int64_t high = (field.changed.high.at(axis) + 1) * pitch - 1;
    if (low > 0 || high < span - 1)
      test =
          both(test, is_between(is_last ? element() : modulo(code_, element(), span), low, high));
  }
  return test;
}

std::string TileCell::is_stored(const Tiles::Field& field) const {
  std::string test = is_within({}, is_between(element(), 0, field.count - 1));
  for (std::size_t axis = 0; axis < tiles_.lattice.axes; ++axis)
    test = both(
        test, is_between(in_domain(axis), field.changed.low.at(axis), field.changed.high.at(axis)));
  return test;
}

}  // namespace holdfast::detail::ptx
