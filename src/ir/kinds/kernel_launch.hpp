#pragma once

#include "ir/kind.hpp"

namespace holdfast::detail::ir {

/// "kernel saxpy(float, float*), argument 2".
inline std::string argument_text(const code::Kernel& kernel, std::size_t i) {
  return core::cat("kernel ", signature(kernel), ", argument ", kernel.source_of(i) + 1);
}

/// What a kernel node of an imported graph has beyond its shape and its priority.
struct LaunchExtras {
  std::vector<cudaLaunchAttribute> attributes{};
  /// From the node before it, unless that is a plain one. Both nodes then have extras.
  std::optional<cudaGraphEdgeData> edge{};
};

/// Operands: the kernel's arguments, then the numbers of its shape that vary.
struct KernelLaunch {
  code::KernelPointer kernel{};
  LaunchShape shape{};
  std::shared_ptr<const LaunchExtras> extras{};

  static constexpr Traits traits{Work::computes, InBody::allowed, Cloning::allowed};
  [[nodiscard]] Effects effects() const {
    Effects effects = Reach::inferred;
    if (kernel->prints) effects.sequence = Access::print_order;
    if (!kernel->variables.empty()) effects.kernel = kernel.get();
    return effects;
  }
  [[nodiscard]] Meaning meaning() const { return Launch{*kernel, shape}; }
  [[nodiscard]] std::string title() const { return "kernel " + kernel->name; }
  [[nodiscard]] std::string details(const Operands& operands) const {
    const auto first = shape.given(*kernel, operands, operands.recording.initial_values);
    return first ? first->text() + (shape.varying ? " at first" : "") : "a derived shape";
  }

  void check_buffers(const Operands& operands) const {
    const Recording& recording = operands.recording;
    for (std::size_t i = 0; i < kernel->parameters.size(); ++i) {
      const auto* view = std::get_if<View>(&operands.list[i]);
      const std::size_t alignment = kernel->parameters[i].pointee.alignment;
      if (view == nullptr || alignment <= recording.element(*view).alignment) continue;
      if (access_of(recording, *view).begin % alignment != 0) {
        core::fail(operands.where, argument_text(*kernel, i), ":\n  ", brief(recording, *view),
                   " is not aligned to the ", alignment, " bytes that the parameter needs");
      }
    }
  }
  void check_values(const Operands& operands, const Params& params) const {
    for (std::size_t i = 0; i < kernel->parameters.size(); ++i) {
      check_fit(known_value(operands.list[i], params.values), kernel->parameters[i].type,
                operands.where, [&] { return argument_text(*kernel, i); });
      if (needs_multiple(i))
        check_multiple(i, known_value(operands.list[i], params.values), operands.where);
    }
    shape.check(*kernel, operands, params);
  }

  [[nodiscard]] bool needs_multiple(std::size_t i) const {
    return i < kernel->multiples.size() && kernel->multiples[i] > 1;
  }
  void check_multiple(std::size_t i, const Value* value, Where where) const {
    std::int64_t number = 0;
    if (value == nullptr || (core::convert(*value, *type_of<std::int64_t>, &number) &&
                             number % kernel->multiples[i] == 0))
      return;
    core::fail<OutOfRange>(where, argument_text(*kernel, i),
                           ":\n  the kernel was compiled for a multiple of ", kernel->multiples[i],
                           ", and is given ", core::show(*value));
  }
};

}  // namespace holdfast::detail::ir
