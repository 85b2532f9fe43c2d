// Cytron's construction, pruned by liveness, for just the values that need it.
#include "kernel/ssa.hpp"

#include <gsl/assert>

#include <map>
#include <utility>

namespace holdfast::detail::kernel {
namespace {

constexpr std::uint32_t nowhere = ~std::uint32_t{0};

void drop_unreachable_blocks(Function& function) {
  std::vector<BlockId> numbers(function.blocks.size(), nowhere);
  for (const BlockId block : reverse_postorder(function)) numbers[block] = 0;
  BlockId count = 0;
  for (BlockId i = 0; i < numbers.size(); ++i) {
    if (numbers[i] == nowhere) continue;
    if (count != i) function.blocks[count] = std::move(function.blocks[i]);
    numbers[i] = count++;
  }
  function.blocks.resize(count);
  for (Block& block : function.blocks) {
    for (Edge& edge : block.end.edges) edge.to = numbers[edge.to];
  }
}

/// In the order in which a thread meets them.
void walk(Block& block, const auto& use, const auto& define) {
  std::ranges::for_each(block.parameters, define);
  for (Instruction& instruction : block.instructions) {
    std::ranges::for_each(instruction.inputs, use);
    std::ranges::for_each(instruction.results, define);
  }
  for_each_input(block.end, use);
}

void drop_unused_symbols(Function& function) {
  std::vector<SymbolId> numbers(function.symbols.size(), nowhere);
  std::vector<Symbol> kept;
  const auto keep = [&](SymbolId& id) {
    if (numbers[id] == nowhere) {
      numbers[id] = static_cast<SymbolId>(kept.size());
      kept.push_back(std::move(function.symbols[id]));
    }
    id = numbers[id];
  };
  const auto for_each_use = [&](const auto& visit) {
    std::ranges::for_each(function.parameters, visit);
    std::ranges::for_each(function.results, visit);
    for (Block& block : function.blocks) {
      walk(
          block,
          [&](Operand& input) {
            if (input.kind == Operand::Kind::symbol) visit(input.index);
          },
          [](Value) {});
    }
  };
  // In their old order, which is that of their places in memory.
  std::vector<bool> is_used(numbers.size());
  for_each_use([&](SymbolId id) { is_used[id] = true; });
  for (SymbolId id = 0; id < is_used.size(); ++id) {
    if (SymbolId copy = id; is_used[id]) keep(copy);
  }
  for_each_use(keep);
  function.symbols = std::move(kept);
}

class SsaBuilder {
 public:
  explicit SsaBuilder(Function& function) : function_(function), dominators_(function) {}

  void run() && {
    find_variables();
    if (!variables_.empty()) add_parameters();
    rename();
  }

 private:
  struct Variable {
    std::vector<BlockId> set_in{};
    std::vector<BlockId> needed_by{};  // before they set it
  };

  /// Those that are set twice, or used where they may not have been set.
  void find_variables() {
    const std::size_t count = function_.types.size();
    std::vector<BlockId> last_set(count, nowhere);
    std::vector<bool> is_variable(count);
    std::vector<std::pair<std::uint32_t, BlockId>> sets, needs;
    for (BlockId block = 0; block < function_.blocks.size(); ++block) {
      walk(
          function_.blocks[block],
          [&](const Operand& input) {
            if (input.is_value() && last_set[input.index] != block)
              needs.emplace_back(input.index, block);
          },
          [&](Value value) {
            if (std::exchange(last_set[value.id], block) != nowhere) is_variable[value.id] = true;
            sets.emplace_back(value.id, block);
          });
    }
    for (const auto& [value, block] : needs) {
      const BlockId home = last_set[value];
      if (home != nowhere && (home == block || !dominators_.dominates(home, block)))
        is_variable[value] = true;
    }
    for (const auto& [value, block] : needs) {
      if (is_variable[value]) variables_[value].needed_by.push_back(block);
    }
    for (const auto& [value, block] : sets) {
      if (const auto found = is_variable[value] ? variables_.find(value) : variables_.end();
          found != variables_.end())
        found->second.set_in.push_back(block);
    }
  }

  std::vector<std::vector<BlockId>> dominance_frontiers() {
    std::vector<std::vector<BlockId>> frontiers(function_.blocks.size());
    for (BlockId block = 0; block < frontiers.size(); ++block) {
      for (BlockId above : dominators_.predecessors[block]) {
        for (; above != dominators_.parents[block] &&
               (frontiers[above].empty() || frontiers[above].back() != block);
             above = dominators_.parents[above]) {
          effort_.spend(8);
          frontiers[above].push_back(block);
        }
      }
    }
    return frontiers;
  }

  void add_parameters() {
    const std::vector<std::vector<BlockId>> frontiers = dominance_frontiers();
    // Each holds the last variable of which that is true.
    std::vector<std::uint32_t> sets(frontiers.size(), nowhere), is_live = sets, is_met = sets;
    std::vector<std::vector<Value>> added(frontiers.size());
    for (auto& [id, variable] : variables_) {
      for (const BlockId block : variable.set_in) sets[block] = id;
      for (std::vector<BlockId>& open = variable.needed_by; !open.empty();) {
        const BlockId block = open.back();
        open.pop_back();
        if (std::exchange(is_live[block], id) == id) continue;
        effort_.spend(1 + dominators_.predecessors[block].size());
        for (const BlockId before : dominators_.predecessors[block]) {
          if (sets[before] != id) open.push_back(before);
        }
      }
      for (std::vector<BlockId>& open = variable.set_in; !open.empty();) {
        const std::vector<BlockId>& frontier = frontiers[open.back()];
        open.pop_back();
        effort_.spend(frontier.size());
        for (const BlockId meeting : frontier) {
          if (std::exchange(is_met[meeting], id) == id) continue;
          open.push_back(meeting);
          if (is_live[meeting] != id) continue;
          effort_.spend(16 * dominators_.predecessors[meeting].size());
          added[meeting].push_back({id});
        }
      }
    }
    for (BlockId i = 0; i < added.size(); ++i) {
      Block& block = function_.blocks[i];
      block.parameters.insert(block.parameters.end(), added[i].begin(), added[i].end());
      for (Edge& edge : block.end.edges)
        edge.arguments.insert(edge.arguments.end(), added[edge.to].begin(), added[edge.to].end());
    }
  }

  /// Numbers all values anew, going down the tree of dominators.
  void rename() {
    struct Change {
      BlockId block;
      std::uint32_t value;
      std::uint32_t before;
    };
    const std::vector<Type> types = std::exchange(function_.types, {});
    std::vector<std::uint32_t> current(types.size(), nowhere);
    std::vector<Change> changes;
    for (const BlockId block : dominators_.preorder) {
      for (; !changes.empty() && !dominators_.dominates(changes.back().block, block);
           changes.pop_back())
        current[changes.back().value] = changes.back().before;
      walk(
          function_.blocks[block],
          [&](Operand& input) {
            if (!input.is_value()) return;
            input = current[input.index] != nowhere
                        ? Operand(Operand::Kind::value, current[input.index], input.bits)
                        : Operand(Operand::Kind::undefined,
                                  static_cast<std::uint32_t>(types[input.index]));
          },
          [&](Value& value) {
            const auto fresh = static_cast<std::uint32_t>(function_.types.size());
            function_.types.push_back(types[value.id]);
            changes.push_back({block, value.id, std::exchange(current[value.id], fresh)});
            value.id = fresh;
          });
    }
  }

  Function& function_;
  Dominators dominators_;
  Effort effort_;
  std::map<std::uint32_t, Variable> variables_;  // that some block needs from another
};

}  // namespace

Function finished(Function function) {
  drop_unreachable_blocks(function);
  drop_unused_symbols(function);
  SsaBuilder(function).run();
  Ensures(verify(function).empty());
  return function;
}

}  // namespace holdfast::detail::kernel
