#pragma once

#include "ir/kind.hpp"

namespace holdfast::detail::lower {
struct PlainGraph;
}

namespace holdfast::detail::ir {

/// A copy of somebody's `cudaGraph_t`. It has no operands. Whether it can be in a body shows only
/// when it is lowered.
struct Embedded {
  std::shared_ptr<lower::PlainGraph> graph;

  static constexpr Traits traits{Work::replays, InBody::allowed, Cloning::allowed};
  static Effects effects() { return Reach::inferred; }
  static Meaning meaning() { return Opaque{}; }
  static std::string title() { return "embed"; }
  static std::string details(const Operands&) { return {}; }
  static void check_buffers(const Operands&) {}
  static void check_values(const Operands&, const Params&) {}
};

}  // namespace holdfast::detail::ir
