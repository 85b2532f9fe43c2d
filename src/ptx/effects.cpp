#include "ptx/effects.hpp"

#include <algorithm>

#include "ptx/flow.hpp"
#include "ptx/opcodes.hpp"
#include "ptx/provenance.hpp"
#include "ptx/summary.hpp"

namespace holdfast::detail::ptx {
namespace {

using Stores = MemoryEffects::Stores;

/// Textures and bulk copies name their memory by a handle, or by several addresses at once.
bool goes_by_handle(const Instruction& instruction) {
  constexpr std::array<std::string_view, 5> roots{"tex", "tld4", "suld", "sust", "sured"};
  return std::ranges::count(roots, instruction.root()) > 0 ||
         (instruction.has(".bulk") && instruction.has(".global"));
}

bool writes_global(const Instruction& instruction) {
  const std::string_view root = instruction.root();
  if (root == "cp")
    return instruction.find(".global") < instruction.find(".shared") &&
           !instruction.has(".prefetch");
  if (root == "wmma") return instruction.has(".store");
  return root != "ld" && root != "ldu" && root != "tex" && root != "tld4" && root != "suld" &&
         !instruction.has(".ld_reduce");
}

void note_elsewhere(MemoryEffects& effects, bool writes) {
  (writes ? effects.writes_elsewhere : effects.reads_elsewhere) = true;
}

void note_access(MemoryEffects& effects, const Instruction& instruction, const Provenance& from) {
  const bool writes = writes_global(instruction);
  const std::size_t roots = from.arguments.size() + from.variables.size();
  if (from.may_be_loose || (roots == 0 && !from.may_be_on_chip)) note_elsewhere(effects, writes);
  if (!writes) return;
  const Stores how =
      roots == 1 && !from.may_be_loose && !from.may_be_on_chip ? Stores::plainly : Stores::perhaps;
  for (const std::size_t argument : from.arguments)
    effects.stores[argument] = std::max(effects.stores[argument], how);
}

}  // namespace

MemoryEffects memory_effects(const Function& kernel, const Symbols& symbols,
                             const std::vector<bool>& are_addresses) {
  std::vector<Passed> passed;
  for (const bool is_address : are_addresses)
    passed.push_back(is_address ? Passed::buffer : Passed::other);
  const std::vector<const Symbol*> reached = symbols.reached_from(kernel);
  const auto provenance = trace_provenance(reached, symbols, passed);

  MemoryEffects effects{std::vector(passed.size(), Stores::never)};
  for (const Symbol* symbol : reached) {
    const Function* const function = symbol->function;
    if (function == nullptr) continue;
    if (function->body ? !flow_of(*function->body) : !is_system_call(function->name))
      note_elsewhere(effects, true);
    if (!function->body) continue;
    for_each_instruction(*function, [&](const Instruction& instruction) {
      const Operand* const callee = instruction.root() == "call" ? callee_in(instruction) : nullptr;
      if (callee != nullptr && symbols.find(callee->text) == nullptr) {
        note_elsewhere(effects, true);
      } else if (goes_by_handle(instruction)) {
        note_elsewhere(effects, writes_global(instruction));
      } else if (may_access_global(instruction)) {
        note_access(effects, instruction, provenance.at(&instruction));
      }
    });
  }

  return effects;
}

}  // namespace holdfast::detail::ptx
