#pragma once

#include "support/plans.hpp"

namespace test {

/// Rounds that use a pivot's row and column, written in many styles. One in four has a flaw that
/// rules out tiles for some or all of its rounds.
struct RandomElimination {
  RandomElimination(unsigned seed, int most_side);

  bool has_flaw;
  std::string source;
  hf::Graph graph;
  std::vector<hf::DeviceBuffer<std::byte>> buffers;
  /// One that tiles whatever it may.
  hf::detail::optimize::Goal goal{.weighs_tiling = false};
};

}  // namespace test
