// Many fields often share one array: one after another, or as an array of structs.
#pragma once

#include <optional>
#include <vector>

#include "analysis/affine.hpp"

namespace holdfast::detail::optimize {

/// The elements that a box of threads goes to.
struct Indices {
  analysis::Affine index;
  analysis::Box box;
};

struct Layers {
  struct Place {
    std::size_t layer;
    analysis::Affine cell;
  };

  std::int64_t count = 1;
  std::int64_t cells = 0;  // in each, if there are several
  bool are_interleaved = false;

  /// Nothing if they are in different layers.
  [[nodiscard]] std::optional<Place> place_of(const Indices& indices) const;
  // In elements: from the array's start to a layer's first cell, and from each cell to the next.
  [[nodiscard]] std::int64_t first(std::size_t layer) const {
    return static_cast<std::int64_t>(layer) * (are_interleaved ? 1 : cells);
  }
  [[nodiscard]] std::int64_t stride() const { return are_interleaved ? count : 1; }
  auto operator<=>(const Layers&) const = default;
};

/// Those of an array with so many elements, as a launch shows them by storing to
/// all of them. It is only a guess: `place_of` decides.
Layers layers_shown_by(std::span<const Indices> stores, std::int64_t elements);

}  // namespace holdfast::detail::optimize
