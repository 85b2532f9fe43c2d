#pragma once

#include <functional>
#include <span>

#include "ir/kind.hpp"

namespace holdfast::detail::ir {

/// A node of an imported graph that is added again as the driver described it. Operands: the memory
/// that it names.
struct Native {
  /// Takes the address of each operand.
  using Add = std::function<auto(cudaGraph_t graph, std::span<const cudaGraphNode_t> after,
                                 std::span<std::byte* const> addresses)
                                ->cudaGraphNode_t>;
  const char* name;
  Add add;

  static constexpr Traits traits{Work::moves, InBody::refused, Cloning::allowed};
  static Effects effects() { return Reach::operands; }
  static Meaning meaning() { return Opaque{}; }
  [[nodiscard]] std::string title() const { return name; }
  static std::string details(const Operands&) { return {}; }
  static void check_buffers(const Operands&) {}
  static void check_values(const Operands&, const Params&) {}
};

}  // namespace holdfast::detail::ir
