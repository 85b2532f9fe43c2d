#pragma once

#include "ir/kind.hpp"

namespace holdfast::detail::ir {

/// The start or the end of an inlined subgraph. It only gathers edges, and becomes no CUDA node.
struct Marker {
  static constexpr Traits traits{Work::marks, InBody::allowed, Cloning::allowed};
  static Effects effects() { return Reach::nothing; }
  static Meaning meaning() { return Opaque{}; }
  static std::string title() { return "subgraph"; }
  static std::string details(const Operands&) { return {}; }
  static void check_buffers(const Operands&) {}
  static void check_values(const Operands&, const Params&) {}
};

}  // namespace holdfast::detail::ir
