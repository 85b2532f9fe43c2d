#include "kernel/flow.hpp"

#include <ranges>
#include <utility>

namespace holdfast::detail::kernel {
namespace {

std::vector<std::uint32_t> places_in(const std::vector<BlockId>& order, std::size_t blocks) {
  std::vector<std::uint32_t> places(blocks);
  for (std::uint32_t i = 0; i < order.size(); ++i) places[order[i]] = i;
  return places;
}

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

bool ends_well(const Block& block) {
  return block.end.edges.empty() && block.end.kind != Terminator::Kind::trap;
}

}  // namespace

std::vector<BlockId> reverse_postorder(const Function& function) {
  std::vector<BlockId> order;
  std::vector<bool> seen(function.blocks.size());
  seen[0] = true;
  for (std::vector<std::pair<BlockId, std::size_t>> open(1); !open.empty();) {
    auto& [block, next] = open.back();
    const std::vector<Edge>& edges = function.blocks[block].end.edges;
    if (next == edges.size()) {
      order.push_back(block);
      open.pop_back();
    } else if (const BlockId to = edges[next++].to; !seen[to]) {
      seen[to] = true;
      open.emplace_back(to, 0);
    }
  }
  std::ranges::reverse(order);
  return order;
}

bool has_loop(const Function& function) {
  const std::vector<BlockId> order = reverse_postorder(function);
  const std::vector<std::uint32_t> places = places_in(order, function.blocks.size());
  return std::ranges::any_of(order, [&](BlockId block) {
    return std::ranges::any_of(function.blocks[block].end.edges,
                               [&](const Edge& edge) { return places[edge.to] <= places[block]; });
  });
}

std::vector<std::vector<BlockId>> find_predecessors(const Function& function) {
  std::vector<std::vector<BlockId>> predecessors(function.blocks.size());
  for (BlockId block = 0; block < function.blocks.size(); ++block) {
    for (const Edge& edge : function.blocks[block].end.edges)
      predecessors[edge.to].push_back(block);
  }
  return predecessors;
}

// By the method of Cooper, Harvey and Kennedy.
Dominators::Dominators(const Function& function) : predecessors(find_predecessors(function)) {
  constexpr BlockId unknown = ~BlockId{0};
  const std::size_t count = function.blocks.size();
  const std::vector<BlockId> order = reverse_postorder(function);
  const std::vector<std::uint32_t> ranks = places_in(order, count);
  parents.assign(count, unknown);
  parents[0] = 0;
  Effort effort;
  const auto common = [&](BlockId a, BlockId b) {
    for (; a != b; effort.spend()) ranks[a] > ranks[b] ? a = parents[a] : b = parents[b];
    return a;
  };
  for (bool changed = true; std::exchange(changed, false); effort.spend(count)) {
    for (const BlockId block : std::span(order).subspan(1)) {
      BlockId parent = unknown;
      // From the last, since many early exits to one block would each walk up the whole chain.
      for (auto before = predecessors[block].rbegin(); before != predecessors[block].rend();
           ++before) {
        if (parents[*before] != unknown)
          parent = parent == unknown ? *before : common(*before, parent);
      }
      changed = std::exchange(parents[block], parent) != parent || changed;
    }
  }

  sizes_.assign(count, 1);
  for (std::size_t i = order.size(); i-- > 1;) sizes_[parents[order[i]]] += sizes_[order[i]];
  places_.resize(count);
  preorder.resize(count);
  std::vector<std::uint32_t> taken(count, 1);  // of each subtree's places
  for (const BlockId block : std::span(order).subspan(1)) {
    const BlockId parent = parents[block];
    places_[block] = places_[parent] + std::exchange(taken[parent], taken[parent] + sizes_[block]);
    preorder[places_[block]] = block;
  }
}

std::vector<BlockId> find_joins(const Function& function) {
  std::vector<BlockId> joins(function.blocks.size() + 1, no_block);
  const auto end = static_cast<BlockId>(function.blocks.size());
  auto predecessors = find_predecessors(function);
  predecessors.emplace_back();
  for (BlockId id = 0; id < end; ++id) {
    if (ends_well(function.blocks[id])) predecessors[end].push_back(id);
  }
  const std::vector<BlockId> order = postorder_of(predecessors);
  std::vector<std::size_t> ranks(end + 1);
  for (std::size_t i = 0; i < order.size(); ++i) ranks[order[i]] = i;
  joins[end] = end;
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const BlockId block : order | std::views::reverse | std::views::drop(1)) {
      BlockId join = ends_well(function.blocks[block]) ? end : no_block;
      for (const Edge& edge : function.blocks[block].end.edges) {
        BlockId other = edge.to;
        if (joins[other] == no_block) continue;
        if (join == no_block) join = other;
        while (join != other)
          ranks[join] < ranks[other] ? join = joins[join] : other = joins[other];
      }
      has_changed = std::exchange(joins[block], join) != join || has_changed;
    }
  }
  return joins;
}

std::optional<Condition> predicate_after(const Function& function, BlockId head,
                                         const std::vector<std::vector<BlockId>>& predecessors) {
  const Terminator& end = function.blocks[head].end;
  if (end.kind != Terminator::Kind::branch || head + 2 >= function.blocks.size())
    return std::nullopt;
  const bool is_negated = end.edges[1].to == head + 1;
  const Block& block = function.blocks[head + 1];
  if (!block.is_predicated || !block.parameters.empty() || predecessors[head + 1].size() != 1 ||
      end.edges[is_negated ? 1 : 0].to != head + 1 || end.edges[is_negated ? 0 : 1].to != head + 2)
    return std::nullopt;
  const bool fits = block.instructions.empty()
                        ? block.end.edges.empty()
                        : block.instructions.size() == 1 && !block.instructions[0].call &&
                              block.end.kind == Terminator::Kind::jump &&
                              block.end.edges[0].to == head + 2;
  return fits ? std::optional(Condition{end.condition, is_negated}) : std::nullopt;
}

}  // namespace holdfast::detail::kernel
