#pragma once

#include <random>

#include "support/test.hpp"

namespace test {

/// Adds loops, branches and kernels that share no buffer, so that only the library keeps them
/// apart. Returns each kernel's counter, and how much a launch adds to it.
inline std::vector<std::pair<hf::DeviceBuffer<int>, int>> add_random_loops(hf::GraphBuilder& g,
                                                                           std::mt19937& random,
                                                                           int depth = 0) {
  std::vector<std::pair<hf::DeviceBuffer<int>, int>> counters;
  for (auto left = random() % (depth == 0 ? 12 : 4); left > 0; --left) {
    const auto kind = depth < 3 ? random() % 4 : 0;
    const int rounds = kind == 1 ? 1 : static_cast<int>(random() % 4);
    const auto body = [&](hf::GraphBuilder& inner) {
      for (const auto& [counter, runs] : add_random_loops(inner, random, depth + 1))
        counters.emplace_back(counter, runs * rounds);
    };
    if (kind == 0) {
      g.kernel(kernel("add"), {}, counters.emplace_back(g.device_buffer<int>(1), 1).first, 1, 1);
    } else if (kind == 1) {
      g.branch(g.device_buffer({1}), body);
    } else {
      g.repeat(rounds, body);
    }
  }
  return counters;
}

}  // namespace test
