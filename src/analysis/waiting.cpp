#include "analysis/waiting.hpp"

#include <utility>

#include "kernel/toolkit_names.hpp"

namespace holdfast::detail::analysis {
namespace {

/// Whether an ordinary load of global memory must stay below this.
bool holds_loads_back(const Function& function, const Instruction& instruction) {
  using enum kernel::Effect;
  const Opcode& opcode = instruction.opcode;
  if (const kernel::Symbol* callee = function.callee_of(instruction))
    return !kernel::is_mathematical(callee->name) && !kernel::is_failed_assertion(callee->name);
  if (opcode.effect == load) return opcode.has_any({"volatile", "acquire"});
  if (opcode.op == Op::st) return opcode.may_address_global();
  return opcode.effect > load || opcode.op == Op::bar;
}

/// The marks have to go. That is free only if the assembler had nothing to move such a load above.
bool gains_from_read_only_loads(const Function& function, const Pointers& pointers) {
  // Each block is walked at most twice: before anything holds loads back, and after. A function
  // that is not a kernel may be called after anything.
  std::vector<std::array<bool, 2>> seen(function.blocks.size());
  for (std::vector open{std::pair{BlockId{0}, !function.is_kernel}}; !open.empty();) {
    auto [block, held] = open.back();
    open.pop_back();
    if (std::exchange(seen[block].at(held ? 1 : 0), true)) continue;
    for (const Instruction& instruction : function.blocks[block].instructions) {
      if (held && could_pass_wait(instruction, pointers)) return true;
      held = held || holds_loads_back(function, instruction);
    }
    for (const kernel::Edge& edge : function.blocks[block].end.edges)
      open.emplace_back(edge.to, held);
  }
  return false;
}

}  // namespace

bool may_run_in_clusters(const Function& function) {
  return std::ranges::any_of(function.attributes, [](const ptx::Statement& attribute) {
    const auto* directive = std::get_if<ptx::Directive>(&attribute);
    return directive == nullptr || directive->name.find("cluster") != std::string::npos;
  });
}

bool could_pass_wait(const Instruction& instruction, const Pointers& pointers) {
  if (instruction.opcode.op != Op::ld || !instruction.opcode.has("nc")) return false;
  const Pointer& address = pointers.of(instruction.inputs[0]);
  return !address.is_traced() ||
         std::ranges::any_of(pointers.list(address.bases), [](const Root& root) {
           return root.variable == nullptr || !kernel::is_compilers_constant(root.variable->name);
         });
}

std::string obstacle_to_waiting(const Function& function, const Pointers& pointers) {
  if (may_run_in_clusters(function)) return "it may run in clusters";
  if (std::ranges::any_of(function.symbols, [](const kernel::Symbol& one) {
        return one.is_static() && one.declaration;
      }))
    return "it declares a variable";
  for (const Block& block : function.blocks) {
    for (const Instruction& instruction : block.instructions) {
      // These read through caches that a wait does not refresh, or steer the launch themselves.
      if (instruction.opcode.effect == kernel::Effect::special || instruction.opcode.has("bulk"))
        return "it has the instruction " + instruction.opcode.spelling();
    }
  }
  return gains_from_read_only_loads(function, pointers)
             ? "its read-only loads (__restrict__, __ldg) could no longer pass its stores"
             : "";
}

}  // namespace holdfast::detail::analysis
