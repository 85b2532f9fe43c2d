#pragma once

#include "ir/kind.hpp"

namespace holdfast::detail::ir {

/// Operands: to, from.
struct Copy {
  const char* name = "copy";  // or "upload", or "download"

  static constexpr Traits traits{Work::moves, InBody::allowed, Cloning::allowed};
  static Effects effects() { return Reach::operands; }
  static Meaning meaning() { return Assignment{}; }
  [[nodiscard]] std::string title() const { return name; }
  static std::string details(const Operands& operands) { return destination_text(operands); }

  void check_buffers(const Operands& operands) const {
    refuse_other_size(operands, name);
    const Access to = access_of(operands.recording, operands.view(0));
    if (to.overlaps(access_of(operands.recording, operands.view(1))))
      fail_overlap(operands, name, 1);
  }
  static void check_values(const Operands&, const Params&) {}
};

}  // namespace holdfast::detail::ir
