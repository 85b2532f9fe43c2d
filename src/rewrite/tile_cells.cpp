#include "rewrite/tile_cells.hpp"

#include <algorithm>

namespace holdfast::detail::rewrite {
namespace {

/// One digit of a number whose digits, x first, have these radices.
Operand digit_of(TileCode& kernel, Operand number, const Cell& radices, std::size_t axis,
                 std::size_t axes) {
  for (std::size_t lower = 0; lower < axis; ++lower)
    number = kernel.over(number, radices.at(lower));
  return axis + 1 < axes ? kernel.modulo(number, radices.at(axis)) : number;
}

}  // namespace

std::pair<std::int64_t, std::int64_t> TileCell::range_in_tile(std::size_t axis) const {
  if (axis + 1 < tiles_.lattice.axes) return {0, tiles_.tile.at(axis) - 1};
  const std::int64_t planes = tiles_.tile.at(axis) * tiles_.block / tiles_.cells();
  return {number_ * planes, (number_ + 1) * planes - 1};
}

Operand TileCell::in_tile(std::size_t axis) const {
  const Operand own = digit_of(kernel_, code_.value("mov.u32", {Operand::shape(0)}), tiles_.tile,
                               axis, tiles_.lattice.axes);
  return code_.value("add.s32", {own, range_in_tile(axis).first});
}

Operand TileCell::in_domain(std::size_t axis) const {
  const Operand block =
      digit_of(kernel_, code_.value("mov.u32", {Operand::shape(analysis::first_block_axis)}),
               {tiles_.blocks(0), tiles_.blocks(1), tiles_.blocks(2)}, axis, tiles_.lattice.axes);
  const Operand start = code_.value(
      "mad.lo.s32",
      {block, tiles_.core(axis), tiles_.domain.low.at(axis) + tiles_.halo.low.at(axis)});
  return code_.value("add.s32", {start, in_tile(axis)});
}

Operand TileCell::element() const {
  const Lattice& lattice = tiles_.lattice;
  const TileCell first(tiles_, kernel_, 0);
  const auto coordinate = [&](std::size_t axis) {
    if (!lattice.is_torus || axis + 1 == lattice.axes) return first.in_domain(axis);
    const std::int64_t side = lattice.pitches.at(axis + 1) / lattice.pitches.at(axis);
    const std::int64_t turns = 1 - tiles_.halo.low.at(axis) / side;
    return kernel_.modulo(code_.value("add.s32", {first.in_domain(axis), turns * side}), side);
  };
  Operand index = coordinate(0);
  std::int64_t before = -tiles_.halo.low[0];  // how far below 0 it can be
  for (std::size_t axis = 1; axis < lattice.axes; ++axis) {
    index = code_.value("mad.lo.s32", {coordinate(axis), lattice.pitches.at(axis), index});
    before -= tiles_.halo.low.at(axis) * lattice.pitches.at(axis);
  }
  const std::int64_t further =
      range_in_tile(lattice.axes - 1).first * lattice.pitches.at(lattice.axes - 1);
  if (lattice.period == 0) return code_.value("add.s32", {index, further});
  return kernel_.modulo(
      code_.value("add.s32", {index, further + (before / lattice.period + 1) * lattice.period}),
      lattice.period);
}

Operand TileCell::shared_base(std::size_t field) const {
  return code_.value("mad.lo.u32",
                     {code_.value("mov.u32", {Operand::shape(0)}),
                      tiles_.fields[field].element_bytes, code_.value("mov.u32", {kernel_.tile})});
}

std::int64_t TileCell::shared_offset(std::size_t field, const Cell& offset) const {
  const std::int64_t cells = number_ * tiles_.block + offset[0] +
                             tiles_.tile[0] * (offset[1] + tiles_.tile[1] * offset[2]);
  return tiles_.shared_offset(field) +
         cells * static_cast<std::int64_t>(tiles_.fields[field].element_bytes);
}

Operand TileCell::is_between(const Operand& value, std::int64_t low, std::int64_t high) const {
  return code_.fresh("setp.le.u32", {code_.fresh("sub.s32", {value, low}), high - low});
}

TileCell::Owner TileCell::owner(const Tiles::Threads& threads) const {
  Owner found;
  Test& exists = found.exists;
  Operand rest = code_.value("sub.s32", {element(), threads.origin});
  std::int64_t most = (std::int64_t{1} << 32U) - 1;  // that `rest` can be
  for (const std::size_t digit : analysis::by_falling_factor(threads.factors)) {
    const std::int64_t factor = threads.factors.at(digit);
    if (factor == 0) {
      found.digits.at(digit) = code_.value("ld.param.u32", {kernel_.zero});
      continue;
    }
    const std::int64_t end = factor * threads.grid.radices().at(digit);
    if (most >= end) exists = kernel_.both(exists, code_.value("setp.lt.u32", {rest, end}));
    found.digits.at(digit) = kernel_.over(rest, factor);
    rest = kernel_.modulo(rest, factor);
    most = factor - 1;
  }
  if (most > 0) exists = kernel_.both(exists, code_.value("setp.eq.u32", {rest, 0}));
  return found;
}

Test TileCell::is_within(const Cuboid& margin, const Test& test) const {
  struct Side {
    Operand distance;  // of the cell from that side of the tile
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
      sides.push_back({code_.value("sub.s32", {end, in_tile(axis)}), least});
  }
  if (sides.empty()) return test;

  // Sides mostly close in at one pace, so the distance to the nearest serves step after step.
  const std::int64_t least = std::ranges::min(sides, {}, &Side::least).least;
  std::optional<Operand> nearest;
  Test others;
  for (const Side& side : sides) {
    if (side.least > least + 1) {
      others = kernel_.both(others, code_.fresh("setp.ge.s32", {side.distance, side.least}));
      continue;
    }
    const Operand distance = code_.value("sub.s32", {side.distance, side.least - least});
    nearest = nearest ? code_.value("min.s32", {*nearest, distance}) : distance;
  }
  if (test) nearest = code_.value("selp.s32", {*nearest, -1, *test});
  return kernel_.both(others, code_.fresh("setp.ge.s32", {*nearest, least}));
}

Test TileCell::may_change(const Tiles::Field& field) const {
  const Lattice& lattice = tiles_.lattice;
  Test test;
  for (std::size_t axis = 0; axis < lattice.axes; ++axis) {
    const bool is_last = axis + 1 == lattice.axes;
    const std::int64_t pitch = lattice.pitches.at(axis);
    const std::int64_t span = is_last ? field.count : lattice.pitches.at(axis + 1);
    const std::int64_t low = field.changed.low.at(axis) * pitch;
    const std::int64_t high = (field.changed.high.at(axis) + 1) * pitch - 1;
    if (low > 0 || high < span - 1)
      test = kernel_.both(
          test, is_between(is_last ? element() : kernel_.modulo(element(), span), low, high));
  }
  return test;
}

Operand TileCell::is_stored(const Tiles::Field& field) const {
  Test test = is_within({}, is_between(element(), 0, field.count - 1));
  for (std::size_t axis = 0; axis < tiles_.lattice.axes; ++axis)
    test = kernel_.both(
        test, is_between(in_domain(axis), field.changed.low.at(axis), field.changed.high.at(axis)));
  return *test;
}

}  // namespace holdfast::detail::rewrite
