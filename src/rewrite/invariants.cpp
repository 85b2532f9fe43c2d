#include "rewrite/invariants.hpp"

namespace holdfast::detail::rewrite {

Operand Invariants::value(Opcode opcode, std::vector<Operand> inputs) {
  if (!std::ranges::all_of(inputs, [&](const Operand& input) { return has(input); }))
    return fresh(std::move(opcode), std::move(inputs));
  const kernel::Type type = kernel::result_type(opcode);
  return hoist(kernel::make_instruction(std::move(opcode), {{}}, std::move(inputs)), {type})[0];
}

const std::vector<kernel::Value>& Invariants::hoist(Instruction instruction,
                                                    const std::vector<kernel::Type>& types) {
  const auto [entry, is_new] = known_.try_emplace(
      {instruction.opcode.spelling() + instruction.layout, instruction.inputs, types});
  if (!is_new) return entry->second;
  for (const kernel::Type type : types)
    values_.insert(entry->second.emplace_back(out_.variable(type)).id);
  instruction.results = entry->second;
  out_.add_at_start(std::move(instruction));
  return entry->second;
}

}  // namespace holdfast::detail::rewrite
