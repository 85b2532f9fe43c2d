#pragma once

#include "ir/kind.hpp"

namespace holdfast::detail::cuda {
class SharedEvent;
}

namespace holdfast::detail::ir {

/// Records an event, or waits for one. It has no operands.
struct EventUse {
  std::shared_ptr<cuda::SharedEvent> event;
  bool records = false;

  static constexpr Traits traits{Work::meets, InBody::refused, Cloning::allowed};
  static Effects effects() { return Reach::operands; }
  static Meaning meaning() { return Opaque{}; }
  [[nodiscard]] std::string title() const { return records ? "record" : "wait_for"; }
  static std::string details(const Operands&) { return {}; }
  static void check_buffers(const Operands&) {}
  static void check_values(const Operands&, const Params&) {}
};

}  // namespace holdfast::detail::ir
