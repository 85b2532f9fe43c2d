#pragma once

#include "ir/kind.hpp"

namespace holdfast::detail::ir {

/// Operands: the function's arguments after its stream. Whether what it records can be cloned, or
/// put in a body, shows only when it is lowered.
struct Capture {
  std::shared_ptr<Closure> closure;

  static constexpr Traits traits{Work::replays, InBody::allowed, Cloning::allowed};
  static Meaning meaning() { return Opaque{}; }
  static std::string title() { return "capture"; }
  static Effects effects() {
    Effects effects = Reach::inferred;
    effects.sequence = Access::capture_order;
    return effects;
  }
  static std::string details(const Operands&) { return {}; }
  static void check_buffers(const Operands&) {}
  static void check_values(const Operands&, const Params&) {}
};

}  // namespace holdfast::detail::ir
