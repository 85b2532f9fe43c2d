// Writes one kernel that runs several steps of a stencil. Each block copies a tile of the fields to
// shared memory, runs the threads whose cells are in it, and stores the tile's core. That this is
// right is for the caller to prove.
#pragma once

#include "rewrite/lattice.hpp"
#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {

struct Tiles {
  /// An array that some part writes, or one layer of it.
  struct Field {
    std::size_t element_bytes = 0;
    std::int64_t count = 0;
    // In bytes: from the array's start to the first element, and from each to the next.
    std::int64_t first = 0;
    std::int64_t stride = 0;
    /// Cells outside this never change, and are always read from the array itself.
    Cuboid changed{};
    bool is_loaded = true;  // false if the parts write all of `changed` before they read any
    bool is_stored = true;  // false if only the last launch of all stores it
    auto operator<=>(const Field&) const = default;
  };

  struct Access {
    std::size_t layer = 0;  // added to the number of its argument's field
    /// From the thread's own element, if that is a field, and else a 0. With none, it is left out.
    Distances distances{};
    auto operator<=>(const Access&) const = default;
  };

  /// The threads of a launch, each at its own cell.
  struct Threads {
    const KernelInfo* kernel = nullptr;  // with its rounding stated
    analysis::Grid grid{};
    /// The element of thread 0's cell, and how far each digit moves it. Dividing by those, the
    /// largest first, must give back the digits of each thread that stores.
    std::int64_t origin = 0;
    analysis::Digits factors{};
    std::vector<Access> accesses{};  // as the kernel has them
    auto operator<=>(const Threads&) const = default;
  };

  struct Part {
    Threads threads{};
    std::vector<std::size_t> slots{};                  // for each parameter
    std::vector<std::optional<std::size_t>> fields{};  // likewise
    /// How far beyond the core it runs.
    Cuboid margin{};
    bool follows_barrier = false;
    /// If it is the head of a kernel: where it leaves values for the tail, from the address that
    /// the launch is given.
    std::optional<std::uint64_t> handover{};
    auto operator<=>(const Part&) const = default;
  };

  Lattice lattice{};
  Cuboid domain{};  // that the cores cover
  Cell tile{1, 1, 1};
  Cuboid halo{};           // how far the tile reaches beyond the core
  std::int64_t block = 0;  // a whole number of planes across the last axis
  std::vector<Field> fields{};
  std::vector<Part> parts{};
  /// If not 0, the kernel can skip so many of its first parts at a time.
  std::size_t round = 0;
  bool waits = false;  // for a programmatic edge before it
  /// The parameters are a zero, the rounds to skip and whether this is the last launch, all of 32
  /// bits; for each field its own address, where it is read and where it is written; these; and, if
  /// a part hands over, that address.
  std::vector<Slot> slots{};
  auto operator<=>(const Tiles&) const = default;

  [[nodiscard]] std::int64_t cells() const { return tile[0] * tile[1] * tile[2]; }
  [[nodiscard]] std::int64_t core(std::size_t axis) const {
    return tile.at(axis) - halo.side(axis) + 1;
  }
  [[nodiscard]] std::int64_t blocks(std::size_t axis) const {
    return (domain.side(axis) + core(axis) - 1) / core(axis);
  }
  /// Where a field starts in dynamic shared memory; after the last, the size of that.
  [[nodiscard]] std::int64_t shared_offset(std::size_t field) const;
};

Function tiled(const Tiles& tiles);

}  // namespace holdfast::detail::rewrite
