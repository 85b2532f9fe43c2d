// Takes an array's elements for the cells of a grid, so that far indices become near neighbours.
// Any lattice is right: one that fits badly only makes halos wider.
#pragma once

#include <map>
#include <set>

#include "analysis/affine.hpp"

namespace holdfast::detail::rewrite {

using analysis::Affine;
using analysis::Box;
using analysis::Wide;

/// x, y and z: of a cell, or from one cell to another.
using Cell = std::array<std::int64_t, 3>;

/// Each distance between two elements, and the one whose offset leads there. They differ only on a
/// torus.
using Distances = std::map<std::int64_t, std::int64_t>;

/// From `low` to `high`, both included.
struct Cuboid {
  Cell low{};
  Cell high{};

  [[nodiscard]] std::int64_t side(std::size_t axis) const {
    return high.at(axis) - low.at(axis) + 1;
  }
  [[nodiscard]] std::int64_t volume() const { return side(0) * side(1) * side(2); }
  /// Grows to hold `other`, moved by `sign` times `by`.
  void cover(const Cuboid& other, const Cell& by = {}, std::int64_t sign = 1);
  auto operator<=>(const Cuboid&) const = default;
};

/// Cell (x, y, z) is element `x + y * pitches[1] + z * pitches[2]`, for any x, y and z. So the cell
/// past the end of a row is the first of the next, and a row that wraps around reads a diagonal
/// neighbour.
struct Lattice {
  static constexpr std::int64_t most_reach = 8;

  std::size_t axes = 1;
  Cell pitches{1, 0, 0};
  /// If not 0, indices wrap around at so many elements.
  std::int64_t period = 0;
  /// If so, the cell past the end of a row is the first of the same row instead, and a plane wraps
  /// around likewise.
  bool is_torus = false;

  /// The shortest way from a cell to the element `distance` after it.
  [[nodiscard]] Cell offset_of(std::int64_t distance) const;
  [[nodiscard]] bool is_near(std::int64_t distance) const;
  /// The distance that has the offset, on a torus, from each `home` in the box to the element
  /// `distance` after it. Nothing if those offsets differ.
  [[nodiscard]] std::optional<std::int64_t> straightened(std::int64_t distance, const Affine& home,
                                                         const Box& box) const;
  /// Holds the cell, within its row and plane, of each element that `index` takes in the box.
  [[nodiscard]] Cuboid cells_of(const Affine& index, const Box& box) const;
  auto operator<=>(const Lattice&) const = default;
};

/// One on which all `distances` are near, if one is found. `count` is the size of the arrays, or 0
/// if they must not wrap.
std::optional<Lattice> fit_lattice(const std::set<std::int64_t>& distances, std::int64_t count);

}  // namespace holdfast::detail::rewrite
