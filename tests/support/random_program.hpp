// Random programs whose results show a changed bit: arithmetic that rounds or wraps, kernels that
// keep addresses and call through pointers, loops, and nodes to disable.
#pragma once

#include <functional>

#include "support/test.hpp"

namespace test {

struct RandomProgram {
  explicit RandomProgram(unsigned seed);

  /// The bytes of every buffer, after one launch as built and one with `optional` disabled.
  [[nodiscard]] std::string results(const hf::InstantiateOptions& options) const;

  hf::Graph graph;
  std::vector<hf::Node> optional;
  std::vector<std::function<std::string(hf::GraphExec&)>> readers;
};

}  // namespace test
