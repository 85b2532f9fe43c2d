// Rewrites one kernel for what its graph knows and its compiler did not: the values of integers,
// the launch's shape, and which buffers are different memory. docs/internals/tuning.md has the
// method.
#pragma once

#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {

/// What holds for every launch that the result is used for.
struct LaunchFacts {
  struct Parameter {
    /// For a buffer: no byte of it is in one that has another number.
    std::optional<std::size_t> memory{};
    std::vector<std::optional<std::uint8_t>> bytes{};  // of a value, where they are known
  };
  std::vector<Parameter> parameters{};
  std::array<unsigned, 3> block{1, 1, 1};
  std::optional<std::array<unsigned, 3>> grid{};
  /// Whether a buffer has 4 GiB, so that two addresses in it may share their low 32 bits.
  bool has_huge_buffer = false;

  [[nodiscard]] std::vector<bool> are_buffers() const;
};

/// What is done beside folding what is known.
struct Recipe {
  /// How many loads a loop makes before it uses the first; or 0.
  unsigned loads_ahead = 0;
  /// A block does the work of so many that are neighbours along `axis`.
  unsigned lanes = 1;
  unsigned axis = 0;
  /// Whether a thread stands for neighbouring threads, along x, and not for one of each block. It
  /// then loads and stores their elements at once.
  bool is_wide = false;
  /// Or each block is cut into so many.
  unsigned pieces = 1;
  /// Whether it begins by waiting for its predecessor.
  bool waits = false;
};

/// The parameters that a specialised kernel has after its own, all of 32 bits.
enum class Added : std::uint8_t { zero, releases, blocks_x, blocks_y, blocks_z, count };
Operand added_parameter(const Function& function, Added which);

/// The kernel must have its rounding stated, and no obstacle. For lanes or pieces, it must be one
/// that may be reshaped. Throws `kernel::Unsupported` if the recipe does not apply.
Function specialised(const Function& kernel, const LaunchFacts& facts, const Recipe& recipe);

}  // namespace holdfast::detail::rewrite
