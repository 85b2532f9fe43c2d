#pragma once

#include "support/plans.hpp"

namespace test {

/// Several fields that stream to their neighbours, mostly with a reduction beside them, written in
/// many styles. One in four has a flaw that rules out tiles.
struct RandomLattice {
  RandomLattice(unsigned seed, int most_side);

  bool has_flaw;
  std::string source;
  hf::Graph graph;
  std::vector<hf::DeviceBuffer<std::byte>> buffers;
  /// One that tiles whatever it may.
  hf::detail::optimize::Goal goal{.weighs_tiling = false};
};

}  // namespace test
