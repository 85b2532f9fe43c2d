#include "analysis/interpreter/detours.hpp"

#include <ranges>
#include <set>
#include <utility>

#include "kernel/flow.hpp"
#include "kernel/toolkit_names.hpp"

namespace holdfast::detail::analysis {
namespace {

using kernel::BlockId;

constexpr BlockId nowhere = ~BlockId{0};

/// Backwards from the end, which comes last.
std::vector<BlockId> postorder_of(const std::vector<std::vector<BlockId>>& predecessors) {
  std::vector<BlockId> order;
  std::vector<bool> is_seen(predecessors.size());
  std::vector<std::pair<BlockId, std::size_t>> stack{{predecessors.size() - 1, 0}};
  while (!stack.empty()) {
    auto& [block, next] = stack.back();
    if (next == predecessors[block].size()) {
      order.push_back(block);
      stack.pop_back();
    } else if (const BlockId earlier = predecessors[block][next++]; !is_seen[earlier]) {
      is_seen[earlier] = true;
      stack.emplace_back(earlier, 0);
    }
  }
  return order;
}

bool ends_well(const kernel::Block& block) {
  return block.end.edges.empty() && block.end.kind != kernel::Terminator::Kind::trap;
}

}  // namespace

bool is_strong(const kernel::Opcode& opcode) {
  return opcode.is_any({kernel::Op::atom, kernel::Op::red}) ||
         opcode.has_any({"volatile", "relaxed", "acquire", "release", "mmio", "cv"});
}

/// The joins are the immediate post-dominators.
Detours::Detours(const kernel::Function& function)
    : function_(function), joins_(function.blocks.size() + 1, nowhere) {
  const auto end = static_cast<BlockId>(function.blocks.size());
  auto predecessors = find_predecessors(function);
  predecessors.emplace_back();
  for (BlockId id = 0; id < end; ++id) {
    if (ends_well(function.blocks[id])) predecessors[end].push_back(id);
  }
  const std::vector<BlockId> order = postorder_of(predecessors);
  std::vector<std::size_t> ranks(end + 1);
  for (std::size_t i = 0; i < order.size(); ++i) ranks[order[i]] = i;
  joins_[end] = end;
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const BlockId block : order | std::views::reverse | std::views::drop(1)) {
      BlockId join = ends_well(function.blocks[block]) ? end : nowhere;
      for (const kernel::Edge& edge : function.blocks[block].end.edges) {
        BlockId other = edge.to;
        if (joins_[other] == nowhere) continue;
        if (join == nowhere) join = other;
        while (join != other)
          ranks[join] < ranks[other] ? join = joins_[join] : other = joins_[other];
      }
      has_changed = std::exchange(joins_[block], join) != join || has_changed;
    }
  }
}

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
  detour.can_be_skipped = joins_[branch] != nowhere;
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
      if (joins_[edge.to] == nowhere || !seen.insert(edge.to).second) continue;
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
