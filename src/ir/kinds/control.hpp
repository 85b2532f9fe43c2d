#pragma once

#include "ir/kind.hpp"

namespace holdfast::detail::ir {

/// A branch or a loop. Operands: the flag or index; or, for `repeat`, a buffer to count in and the
/// count.
struct Control {
  enum class Form : std::uint8_t { branch, switch_on, while_loop, repeat };
  Form form = Form::branch;

  static constexpr Traits traits{Work::steers, InBody::allowed, Cloning::refused};
  static Effects effects() { return Reach::operands; }
  [[nodiscard]] Meaning meaning() const {
    return form == Form::repeat ? Meaning(Repetition{}) : Opaque{};
  }
  [[nodiscard]] std::string title() const {
    return std::array{"branch", "switch_on", "while_loop", "repeat"}.at(
        static_cast<std::size_t>(form));
  }
  [[nodiscard]] std::string details(const Operands& operands) const {
    return form == Form::repeat ? "count: " + value_text(operands.recording, operands.list[1])
                                : "tests " + brief(operands.recording, operands.view(0));
  }

  void check_buffers(const Operands& operands) const {
    if (operands.view(0).bytes == 0)
      core::fail(operands.where, title(), ": the window that it tests is empty");
  }
  void check_values(const Operands& operands, const Params& params) const {
    const Value* count =
        form == Form::repeat ? known_value(operands.list[1], params.values) : nullptr;
    if (count != nullptr) count_of(*count, "repeat's count", operands.where);
  }
};

}  // namespace holdfast::detail::ir
