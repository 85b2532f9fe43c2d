// What is known of a graph's memory at one moment of its launch. Its size costs nothing.
#pragma once

#include <holdfast/detail/owner.hpp>

#include <map>
#include <optional>
#include <string>

namespace holdfast::detail::check {

struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  [[nodiscard]] bool has(std::uint64_t address) const { return begin <= address && address < end; }
  auto operator<=>(const Range&) const = default;
};

class Contents {
 public:
  /// The `period` bytes that `data` points to, over and over.
  void put(Range range, Owner data, std::size_t period);
  void put(std::uint64_t address, std::string bytes);
  void copy(Range to, std::uint64_t from);
  void forget(Range range);

  [[nodiscard]] std::optional<std::uint8_t> at(std::uint64_t address) const;
  [[nodiscard]] bool knows_any(Range range) const;

 private:
  struct Piece {
    std::uint64_t begin;
    std::uint64_t origin;  // where the first of `data` is
    Owner data;
    std::size_t period;
  };
  std::map<std::uint64_t, Piece> pieces_;  // by their ends
};

}  // namespace holdfast::detail::check
