#pragma once

#include <functional>

#include "ir/kind.hpp"

namespace holdfast::detail::ir {

/// An imported graph that CUDA lets nobody read in full, clone or nest. It is launched by itself,
/// so it is its graph's only node. Operands: the memory that it was seen to use.
struct WholeGraph {
  std::string why;  // "it has a branch or a loop"
  std::function<void(cudaStream_t)> launch;

  static constexpr Traits traits{Work::replays, InBody::refused, Cloning::refused};
  static Effects effects() { return Reach::inferred; }
  static Meaning meaning() { return Opaque{}; }
  static std::string title() { return "graph"; }
  [[nodiscard]] std::string details(const Operands&) const {
    return "runs as it is, because " + why;
  }
  static void check_buffers(const Operands&) {}
  static void check_values(const Operands&, const Params&) {}
};

}  // namespace holdfast::detail::ir
