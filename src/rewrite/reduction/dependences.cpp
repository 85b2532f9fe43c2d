#include "rewrite/reduction/dependences.hpp"

namespace holdfast::detail::rewrite {
namespace {

using Item = Dependences::Item;

template <class Stops>
Dependences::Items reached_from(std::vector<Item> open, std::span<const std::vector<Item>> edges,
                                const Stops& stops) {
  Dependences::Items reached(edges.size());
  while (!open.empty()) {
    const Item item = open.back();
    open.pop_back();
    if (reached[item]) continue;
    reached[item] = true;
    if (!stops(item)) open.insert(open.end(), edges[item].begin(), edges[item].end());
  }
  return reached;
}

}  // namespace

Dependences::Dependences(const Function& function)
    : function_(function), joins_(find_joins(function)) {
  if (std::ranges::count(joins_, kernel::no_block) > 0)
    throw kernel::Unsupported{"it may never end"};
  const auto blocks = static_cast<BlockId>(function.blocks.size());
  for_each_instruction(function, [&](const Instruction& one) {
    items_.emplace(&one, reaching(blocks) + items_.size());
  });
  needs_.resize(reaching(blocks) + items_.size());
  users_.resize(needs_.size());
  for (BlockId id = 0; id < blocks; ++id) {
    for (const Instruction& one : function.blocks[id].instructions) {
      add(of(one), reaching(id));
      for (const Operand& input : one.inputs) add(of(one), input);
      for (const kernel::Value result : one.results) add(of(result), of(one));
    }
    add_end(id);
  }
}

void Dependences::add(Item item, Item needed) {
  needs_[item].push_back(needed);
  users_[needed].push_back(item);
}

void Dependences::add(Item item, const Operand& input) {
  if (input.is_value()) add(item, of(kernel::Value{input.index}));
}

void Dependences::add_end(BlockId block) {
  const kernel::Terminator& end = function_.blocks[block].end;
  add(leaving(block), reaching(block));
  add(leaving(block), end.condition);
  for (const kernel::Edge& edge : end.edges) {
    for (BlockId later = edge.to; later != joins_[block]; later = joins_[later])
      add(reaching(later), leaving(block));
    for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
      const Item parameter = of(function_.blocks[edge.to].parameters[i]);
      add(parameter, edge.arguments[i]);
      add(parameter, leaving(block));
    }
  }
}

Dependences::Items Dependences::needed_by(
    std::vector<Item> items, const std::function<bool(kernel::Value)>& is_given) const {
  return reached_from(std::move(items), needs_, [&](Item item) {
    return is_given && item < function_.types.size() &&
           is_given({static_cast<std::uint32_t>(item)});
  });
}

Dependences::Items Dependences::needing(std::vector<Item> items) const {
  return reached_from(std::move(items), users_, [](Item) { return false; });
}

Function Dependences::with_only(const Items& kept) const {
  Function result = function_;
  for (BlockId id = 0; id < result.blocks.size(); ++id) {
    const Block& whole = function_.blocks[id];
    Block& block = result.blocks[id];
    std::erase_if(block.parameters, [&](kernel::Value one) { return !kept[of(one)]; });
    block.instructions.clear();
    std::ranges::copy_if(
        whole.instructions, std::back_inserter(block.instructions),
        [&](const Instruction& one) { return kept[of(one)] || one.opcode.op == Op::pragma; });
    for (kernel::Edge& edge : block.end.edges) {
      for (std::size_t i = edge.arguments.size(); i-- > 0;) {
        if (!kept[of(function_.blocks[edge.to].parameters[i])])
          edge.arguments.erase(edge.arguments.begin() + static_cast<std::ptrdiff_t>(i));
      }
    }
    // Nothing that is kept lies between such a branch and its join, which so has no parameter.
    if (block.end.edges.size() > 1 && !kept[leaving(id)])
      block.end = joins_[id] < result.blocks.size()
                      ? kernel::Terminator{kernel::Terminator::Kind::jump, {}, {{joins_[id]}}}
                      : kernel::Terminator{};
  }
  return result;
}

}  // namespace holdfast::detail::rewrite
