#include "analysis/effects.hpp"

#include <set>

#include "analysis/pointers.hpp"
#include "kernel/toolkit_names.hpp"

namespace holdfast::detail::analysis {
namespace {

using Stores = MemoryEffects::Stores;

void note_elsewhere(MemoryEffects& effects, bool writes) {
  (writes ? effects.writes_elsewhere : effects.reads_elsewhere) = true;
}

void note_access(MemoryEffects& effects, const Pointers& pointers, const Pointer& address,
                 bool writes) {
  if (address.may_be_number || address.bases.none()) note_elsewhere(effects, writes);
  if (!writes) return;
  const std::vector<Root> roots = pointers.list(pointers.with_equals(address.bases));
  const bool is_plain = !address.may_be_number && std::ranges::all_of(roots, [&](const Root& root) {
    return root.kind == Root::Kind::argument && root.parameter == roots[0].parameter;
  });
  for (const Root& root : roots) {
    if (root.kind == Root::Kind::argument)
      effects.stores[root.parameter] =
          std::max(effects.stores[root.parameter], is_plain ? Stores::plainly : Stores::perhaps);
  }
}

}  // namespace

MemoryEffects memory_effects(const Function& kernel, const std::vector<bool>& are_addresses) {
  if (!kernel.problem.empty())
    return {std::vector(are_addresses.size(), Stores::perhaps), true, true};
  std::vector<Passed> passed;
  for (const bool is_address : are_addresses)
    passed.push_back(is_address ? Passed::buffer : Passed::other);
  const Pointers pointers(kernel, passed, Pointers::Calls::followed);
  const std::vector<const Function*> reached = functions_reached_from(kernel);
  std::set<std::string_view> followed;
  for (const Function* function : reached) {
    if (function->problem.empty()) followed.insert(function->name);
  }

  MemoryEffects effects{std::vector(passed.size(), Stores::never)};
  for (const Function* function : reached) {
    for_each_instruction(*function, [&](const Instruction& instruction) {
      const Opcode& opcode = instruction.opcode;
      const kernel::Symbol* const callee = function->callee_of(instruction);
      const bool is_seen = callee != nullptr && (followed.contains(callee->name) ||
                                                 kernel::is_system_call(callee->name));
      if (opcode.op == Op::unknown || (instruction.call && !is_seen) ||
          opcode.addressing == kernel::Addressing::by_handle) {
        note_elsewhere(effects, opcode.writes || instruction.call);
      } else if (opcode.may_address_global() &&
                 !instruction.addresses().empty()) {  // of a copy's two, the later
        note_access(effects, pointers,
                    pointers.of(*function, instruction.inputs[instruction.addresses().back()]),
                    opcode.writes);
      }
    });
  }
  return effects;
}

}  // namespace holdfast::detail::analysis
