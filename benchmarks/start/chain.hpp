#pragma once

#include <holdfast/holdfast.hpp>

/// All of kernels.cu in a row.
struct Chain {
  explicit Chain(const holdfast::Module& module) {
    constexpr int n = 4096;
    holdfast::GraphBuilder g;
    auto a = g.device_buffer<int>(n);
    auto b = g.device_buffer<int>(n);
    g.fill(a, 0);
    for (int k = 100; k < 300; ++k) {
      g.kernel(module.kernel("step_" + std::to_string(k)), holdfast::cover(n), b, a, n);
      std::swap(a, b);
    }
    result = g.download(a.slice(0, 1));
    exec = g.instantiate();
  }
  [[nodiscard]] bool is_right() { return exec.read(result)[0] == 39'900; }

  holdfast::HostBuffer<int> result;
  holdfast::GraphExec exec;
};
