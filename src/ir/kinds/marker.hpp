#pragma once

#include "ir/kind.hpp"

namespace holdfast::detail::ir {

/// A join, or the start or the end of an inlined subgraph. It only gathers edges, and becomes no
/// CUDA node.
struct Marker {
  const char* name = "subgraph";

  static constexpr Traits traits{Work::marks, InBody::allowed, Cloning::allowed};
  static Effects effects() { return Reach::nothing; }
  static Meaning meaning() { return Opaque{}; }
  [[nodiscard]] std::string title() const { return name; }
  static std::string details(const Operands&) { return {}; }
  static void check_buffers(const Operands&) {}
  static void check_values(const Operands&, const Params&) {}
};

}  // namespace holdfast::detail::ir
