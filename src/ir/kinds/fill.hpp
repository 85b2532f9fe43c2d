#pragma once

#include "ir/kind.hpp"

namespace holdfast::detail::ir {

/// Operands: to, value.
struct Fill {
  static constexpr Traits traits{Work::moves, InBody::allowed, Cloning::allowed};
  static Effects effects() { return Reach::operands; }
  static Meaning meaning() { return Assignment{}; }
  static std::string title() { return "fill"; }
  static std::string details(const Operands& operands) {
    return core::cat(destination_text(operands), ", with ",
                     value_text(operands.recording, operands.list[1]));
  }

  static void check_buffers(const Operands&) {}
  static void check_values(const Operands& operands, const Params& params) {
    check_fit(known_value(operands.list[1], params.values),
              operands.recording.element(operands.view(0)), operands.where, title);
  }
};

}  // namespace holdfast::detail::ir
