#pragma once

#include "ir/kind.hpp"

namespace holdfast::detail::ir {

/// Operands: out, then the lambda's arguments.
struct Transform {
  std::string lambda;
  compile::Weight weight{};
  /// For each argument that is no buffer, the number type that it must fit; or null.
  std::vector<const Type*> limits{};

  static constexpr Traits traits{Work::computes, InBody::allowed, Cloning::allowed};
  static Effects effects() { return Reach::operands; }
  static std::string title() { return "transform"; }
  [[nodiscard]] Meaning meaning() const { return Formula{lambda, weight}; }
  static std::string details(const Operands& operands) { return destination_text(operands); }

  static void check_buffers(const Operands& operands) {
    const Access out = access_of(operands.recording, operands.view(0));
    for (std::size_t i = 1; i < operands.list.size(); ++i) {
      const auto* view = std::get_if<View>(&operands.list[i]);
      if (view == nullptr) continue;
      const std::size_t count = operands.recording.count(*view);
      const std::size_t wanted = operands.recording.count(operands.view(0));
      if (count != wanted && (count != 1 || operands.is_window(i))) {
        core::fail(operands.where, "transform, argument ", i,
                   ":\n  expected a buffer of one element, or of the output's ", wanted, ", got ",
                   operands.is_window(i) ? "a window of " : "", core::counted(count, "element"),
                   " of ", describe(operands.recording, *view));
      }
      const Access in = access_of(operands.recording, *view);
      if (in.overlaps(out) && !in.same_range(out)) fail_overlap(operands, title(), i);
    }
  }
  void check_values(const Operands& operands, const Params& params) const {
    for (std::size_t i = 0; i < limits.size(); ++i)
      check_limit(i, known_value(operands.list[i + 1], params.values), operands.where);
  }
  void check_limit(std::size_t argument, const Value* value, Where where) const {
    if (limits[argument] != nullptr)
      check_fit(value, *limits[argument], where,
                [&] { return core::cat("transform, argument ", argument + 1); });
  }
};

}  // namespace holdfast::detail::ir
