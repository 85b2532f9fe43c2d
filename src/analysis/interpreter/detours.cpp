#include "analysis/interpreter/detours.hpp"

#include <set>

#include "kernel/flow.hpp"
#include "kernel/toolkit_names.hpp"

namespace holdfast::detail::analysis {

using kernel::BlockId;

bool is_strong(const kernel::Opcode& opcode) {
  return opcode.is_any({kernel::Op::atom, kernel::Op::red}) ||
         opcode.has_any({"volatile", "relaxed", "acquire", "release", "mmio", "cv"});
}

Detours::Detours(const kernel::Function& function)
    : function_(function), joins_(find_joins(function)) {}

bool Detours::leads_to(BlockId block, BlockId later) const {
  while (block < function_.blocks.size() && block != later) block = joins_[block];
  return block == later;
}

void Detours::add(const kernel::Block& block, Detour& detour) const {
  using kernel::Effect;
  using kernel::Op;
  std::ranges::copy(block.parameters, std::back_inserter(detour.values));
  if (block.end.kind == kernel::Terminator::Kind::exit && !function_.is_kernel)
    detour.can_be_skipped = false;
  for (const kernel::Instruction& one : block.instructions) {
    std::ranges::copy(one.results, std::back_inserter(detour.values));
    const kernel::Opcode& opcode = one.opcode;
    const kernel::Symbol* const callee = function_.callee_of(one);
    if (callee != nullptr && kernel::is_system_call(callee->name)) continue;
    if (opcode.is_access() || opcode.op == Op::fence) {
      if (opcode.writes && opcode.space != kernel::Space::global &&
          opcode.space != kernel::Space::shared)
        detour.may_store_locally = true;
      detour.effects.push_back(&one);
    } else if (opcode.effect == Effect::warp ||
               (opcode.effect > Effect::load && opcode.op != Op::nanosleep)) {
      detour.can_be_skipped = false;
    }
  }
}

const Detour& Detours::from(BlockId branch) {
  const auto [entry, is_new] = known_.try_emplace(branch);
  Detour& detour = entry->second;
  if (!is_new) return detour;
  detour.can_be_skipped = joins_[branch] != kernel::no_block;
  if (joins_[branch] < function_.blocks.size()) {
    detour.join = joins_[branch];
    detour.values = function_.blocks[joins_[branch]].parameters;
  }
  std::set<BlockId> seen{joins_[branch]};
  bool may_loop = false;
  for (std::vector open{branch}; !open.empty();) {
    const BlockId block = open.back();
    open.pop_back();
    for (const kernel::Edge& edge : function_.blocks[block].end.edges) {
      may_loop = may_loop || (edge.to <= block && edge.to != joins_[branch]);
      if (joins_[edge.to] == kernel::no_block || !seen.insert(edge.to).second) continue;
      add(function_.blocks[edge.to], detour);
      open.push_back(edge.to);
    }
  }
  const auto polls = [](const kernel::Instruction* one) {
    const kernel::Opcode& opcode = one->opcode;
    return is_strong(opcode) &&
           (opcode.op == kernel::Op::ld || opcode.has_any({"cas", "exch"}) ||
            (opcode.op == kernel::Op::atom && one->inputs[1] == kernel::Operand(0)));
  };
  if (may_loop && std::ranges::any_of(detour.effects, polls)) detour.can_be_skipped = false;
  return detour;
}

}  // namespace holdfast::detail::analysis
