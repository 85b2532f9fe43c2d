#pragma once

#include "ptx/prelude.hpp"
#include "ptx/tiles.hpp"

namespace holdfast::detail::ptx {

/// The code that says where one of a thread's cells is. Each call returns a register, or for a test
/// that always holds, nothing.
class TileCell {
 public:
  /// The thread's cell `number`.
  TileCell(const Tiles& tiles, Prelude& code, std::int64_t number)
      : tiles_(tiles), code_(code), number_(number) {}

  [[nodiscard]] std::string element() const;
  /// An address in shared memory, and the offset from it of the cell at `offset` from this one.
  [[nodiscard]] std::string shared_base(std::size_t field) const;
  [[nodiscard]] std::int64_t shared_offset(std::size_t field, const Cell& offset = {}) const;

  /// The digits of the thread whose cell this is, and then whether there is such a thread.
  [[nodiscard]] std::array<std::string, 7> owner(const Tiles::Threads& threads) const;
  /// Whether `test` holds, and the cell is within `margin` of the core.
  [[nodiscard]] std::string is_within(const Cuboid& margin, const std::string& test) const;
  /// Whether its element is among those that change.
  [[nodiscard]] std::string may_change(const Tiles::Field& field) const;
  /// Whether this block stores it.
  [[nodiscard]] std::string is_stored(const Tiles::Field& field) const;

 private:
  [[nodiscard]] std::string in_tile(std::size_t axis) const;
  [[nodiscard]] std::string in_domain(std::size_t axis) const;
  /// Least and most of `in_tile`, over all threads.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> range_in_tile(std::size_t axis) const;
  [[nodiscard]] std::string both(const std::string& a, const std::string& b) const;
  [[nodiscard]] std::string is_between(const std::string& value, std::int64_t low,
                                       std::int64_t high) const;

  const Tiles& tiles_;
  Prelude& code_;
  std::int64_t number_;
};

}  // namespace holdfast::detail::ptx
