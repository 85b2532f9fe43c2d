#include "check/rehearsal/roles.hpp"

#include <bit>

namespace holdfast::detail::check {

Roles::Roles(const analysis::KernelInfo& kernel) {
  using kernel::Op;
  using kernel::Operand;
  const kernel::Function& function = *kernel.function;
  std::vector<bool> are_uniform(function.types.size()), are_compared(function.types.size());
  const auto is_uniform = [&](const Operand& input) -> bool {
    return input.is_value()
               ? are_uniform[input.index]
               : input.kind != Operand::Kind::shape || input.index >= kernel::first_size_register;
  };
  for_each_instruction(function, [&](const kernel::Instruction& one) {
    for (const kernel::Value result : one.results)
      are_uniform[result.id] = one.opcode.is_pure() && std::ranges::all_of(one.inputs, is_uniform);
    for (const Operand& input : one.inputs) {
      if (input.is_value() && one.opcode.op == Op::setp) are_compared[input.index] = true;
    }
  });
  for_each_instruction(function, [&](const kernel::Instruction& one) {
    if (!one.opcode.is_access()) return;
    Role& role = roles_.emplace(&one, of(one)).first->second;
    if (one.opcode.elements() > 1) role.end_of_used -= analysis::spare_bytes_of(one, kernel.uses);
    if (one.opcode.op == Op::st)
      role.stores_uniform = std::ranges::all_of(std::span(one.inputs).subspan(1), is_uniform);
    if (one.results.size() != 1) return;
    const std::uint32_t result = one.results[0].id;
    role.is_result_used = kernel.uses[result] > 0;
    role.is_test = one.opcode.op == Op::ld && kernel.uses[result] == 1 && are_compared[result];
  });
}

Roles::Role Roles::of(const kernel::Instruction& access) const {
  const auto known = roles_.find(&access);
  return known != roles_.end()
             ? known->second
             : Role{access.used_bytes != 0
                        ? static_cast<unsigned>(std::countr_zero(access.used_bytes))
                        : 0,
                    access.opcode.bytes()};
}

}  // namespace holdfast::detail::check
