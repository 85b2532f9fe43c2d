// Writes one kernel that runs several rounds of an elimination, in each of which a cell needs only
// itself and the pivot row and column. A block holds a tile and the pivot rows and columns of those
// rounds, and works all of that out for itself. That this is right is for the caller to prove.
#pragma once

#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {

/// Something for the rows, and then for the columns.
template <class T>
using Sides = std::array<T, 2>;

struct PivotTiles {
  /// An array that some part writes: a matrix, or a vector along one side of the matrices.
  struct Field {
    std::size_t element_bytes = 0;  // 4 or 8
    std::int64_t count = 0;
    Sides<bool> has_side{true, true};
    auto operator<=>(const Field&) const = default;

    [[nodiscard]] bool is_matrix() const { return has_side[0] && has_side[1]; }
  };

  /// Whether an access goes to the pivot's row, and column, or else to its thread's own.
  using Target = Sides<bool>;

  /// A kernel of each round.
  struct Part {
    const KernelInfo* kernel = nullptr;
    std::array<unsigned, 3> block{};
    /// How far each digit moves a thread's cell. Dividing by them must give back the digits.
    Sides<analysis::Digits> factors{};
    std::vector<std::optional<std::size_t>> fields{};  // for each parameter
    std::vector<Target> targets{};                     // for each of the kernel's `accesses`
    auto operator<=>(const Part&) const = default;
  };

  /// A part in one round. All of these are numbers of slots.
  struct Launch {
    std::vector<std::size_t> arguments{};
    Sides<std::size_t> origin{};  // the cell of thread 0
    std::array<std::size_t, 3> blocks{};
    auto operator<=>(const Launch&) const = default;
  };

  Sides<std::int64_t> matrix{};
  Sides<std::int64_t> stride{};  // of the pivot, from round to round
  Sides<std::int64_t> tile{};    // with the pivots
  Sides<std::int64_t> pivots{};  // that it starts with: one for each round, or none
  std::int64_t block = 0;        // a whole number of the tile's rows
  std::vector<Field> fields{};
  std::vector<Part> parts{};
  std::vector<std::vector<Launch>> rounds{};
  Sides<std::size_t> first_pivot{};  // slots
  std::size_t rounds_to_run = 0;     // a slot
  bool waits = false;                // for a programmatic edge before it
  /// The other parameters are those of a kernel on `Tiles`.
  std::vector<Slot> slots{};
  std::size_t steady_slots = 0;  // the first of them, which all rounds share
  auto operator<=>(const PivotTiles&) const = default;

  [[nodiscard]] std::int64_t core(std::size_t side) const {
    return tile.at(side) - pivots.at(side);
  }
  [[nodiscard]] std::int64_t blocks(std::size_t side) const {
    return (matrix.at(side) + core(side) - 1) / core(side);
  }
};

struct PivotKernel {
  Function function;
  std::int64_t shared_bytes;
};

PivotKernel tiled(const PivotTiles& tiles);

}  // namespace holdfast::detail::rewrite
