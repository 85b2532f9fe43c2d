#pragma once

#include "ir/kind.hpp"

namespace holdfast::detail::ir {

/// Operands: the function's arguments.
struct HostCall {
  std::shared_ptr<Closure> closure;

  static constexpr Traits traits{Work::calls_host, InBody::refused, Cloning::allowed};
  static std::string title() { return "host"; }
  static Effects effects() {
    Effects effects = Reach::inferred;
    effects.sequence = Access::host_order;
    return effects;
  }
  [[nodiscard]] Meaning meaning() const { return Callback{*closure}; }
  static std::string details(const Operands&) { return {}; }
  static void check_buffers(const Operands&) {}
  static void check_values(const Operands&, const Params&) {}
};

}  // namespace holdfast::detail::ir
