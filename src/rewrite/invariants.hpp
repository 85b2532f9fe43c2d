// Writes what a kernel computes once at its start, and the rest where it is asked for. An invariant
// that is asked for twice is computed once.
#pragma once

#include <set>

#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {

class Invariants {
 public:
  explicit Invariants(Builder& out) : out_(out) {}

  /// Whether it is anything but a value, or is one that is set at the start.
  [[nodiscard]] bool has(const Operand& operand) const {
    return !operand.is_value() || values_.contains(operand.index);
  }

  /// What an instruction gives. It goes to the start if all its inputs are invariant.
  Operand value(Opcode opcode, std::vector<Operand> inputs);
  /// The same, but computed here and now, so that it takes no register meanwhile.
  Operand fresh(Opcode opcode, std::vector<Operand> inputs) {
    return out_.compute(std::move(opcode), std::move(inputs));
  }
  /// Puts an instruction with invariant inputs at the start, and returns its results.
  const std::vector<kernel::Value>& hoist(Instruction instruction,
                                          const std::vector<kernel::Type>& types);

 private:
  Builder& out_;
  std::map<std::tuple<std::string, std::vector<Operand>, std::vector<kernel::Type>>,
           std::vector<kernel::Value>>
      known_;
  std::set<std::uint32_t> values_;
};

}  // namespace holdfast::detail::rewrite
