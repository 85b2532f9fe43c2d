#pragma once

#include "rewrite/tile_code.hpp"
#include "rewrite/tiles.hpp"

namespace holdfast::detail::rewrite {

/// The code that says where one of a thread's cells is.
class TileCell {
 public:
  struct Owner {
    std::array<Operand, analysis::axes> digits;
    Test exists;
  };

  /// The thread's cell `number`.
  TileCell(const Tiles& tiles, TileCode& kernel, std::int64_t number)
      : tiles_(tiles), kernel_(kernel), code_(kernel.code), number_(number) {}

  [[nodiscard]] Operand element() const;
  /// An address in shared memory, and the offset from it of the cell at `offset` from this one.
  [[nodiscard]] Operand shared_base(std::size_t field) const;
  [[nodiscard]] std::int64_t shared_offset(std::size_t field, const Cell& offset = {}) const;

  /// The thread whose cell this is.
  [[nodiscard]] Owner owner(const Tiles::Threads& threads) const;
  /// Whether `test` holds, and the cell is within `margin` of the core.
  [[nodiscard]] Test is_within(const Cuboid& margin, const Test& test) const;
  /// Whether its element is among those that change.
  [[nodiscard]] Test may_change(const Tiles::Field& field) const;
  /// Whether this block stores it.
  [[nodiscard]] Operand is_stored(const Tiles::Field& field) const;

 private:
  [[nodiscard]] Operand in_tile(std::size_t axis) const;
  [[nodiscard]] Operand in_domain(std::size_t axis) const;
  /// Least and most of `in_tile`, over all threads.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> range_in_tile(std::size_t axis) const;

  [[nodiscard]] Operand is_between(const Operand& value, std::int64_t low, std::int64_t high) const;

  const Tiles& tiles_;
  TileCode& kernel_;
  Invariants& code_;
  std::int64_t number_;
};

}  // namespace holdfast::detail::rewrite
