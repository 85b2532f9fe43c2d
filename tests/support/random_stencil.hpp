// A seeded solver: its grid, type, reach, borders, scheme and steps are all drawn.
#pragma once

#include <functional>

#include "optimize/optimize.hpp"
#include "support/test.hpp"

namespace test {

struct RandomStencil {
  /// A small one is for the interpreter.
  enum class Size : bool { small, large };
  explicit RandomStencil(unsigned seed, Size size = Size::large);

  std::string source;
  hf::Graph graph;
  /// Every buffer's bytes after each of several launches, with changes between them.
  std::function<std::string(hf::GraphExec)> history;
  /// For a GPU of some size, with tiling whether it gains or not.
  hf::detail::optimize::Goal goal;
};

}  // namespace test
