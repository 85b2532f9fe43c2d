#include "kernel/coalesce.hpp"

#include <map>
#include <utility>

#include "kernel/flow.hpp"

namespace holdfast::detail::kernel {
namespace {

/// Stretches of the text in which a value must be kept: from each key to its value, both included.
using Life = std::map<std::uint32_t, std::uint32_t>;

bool overlap(const Life& small, const Life& large) {
  return std::ranges::any_of(small, [&](const auto& stretch) {
    const auto after = large.upper_bound(stretch.second);
    return after != large.begin() && std::prev(after)->second >= stretch.first;
  });
}

class Coalescer {
 public:
  explicit Coalescer(const Function& function)
      : function_(function),
        predecessors_(find_predecessors(function)),
        values_(function.types.size()) {}

  std::vector<Value> run() && {
    survey();
    leaders_.resize(values_.size());
    for (std::uint32_t i = 0; i < leaders_.size(); ++i) leaders_[i] = {i};
    try {
      for (const auto& [a, b] : wishes_) merge(a, b);
    } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): the rest are copied, which is
                                    // as right
    }
    for (std::uint32_t i = 0; i < leaders_.size(); ++i) leaders_[i] = leader({i});
    return std::move(leaders_);
  }

 private:
  struct Point {
    BlockId block;
    std::uint32_t position;
  };
  struct Record {
    Point definition{};
    std::vector<Point> uses{};
    std::optional<Life> life{};  // of a leader, with all that it leads
  };

  /// An instruction first copies what it updates, then reads, then writes.
  void survey_instruction(const Instruction& instruction, BlockId block, std::uint32_t start) {
    for (const Operand& input : instruction.inputs) use(input, {block, start + 2});
    for (const Value result : instruction.results)
      values_[result.id].definition = {block, start + 3};
    // What is updated comes first.
    for (std::size_t i = 0;
         i < static_cast<std::size_t>(std::ranges::count(instruction.layout, 'u')); ++i) {
      values_[instruction.results[i].id].definition.position = start + 1;
      values_[instruction.results[i].id].uses.push_back({block, start + 3});
      if (!instruction.inputs[i].is_value()) continue;
      std::vector<Point>& uses = values_[instruction.inputs[i].index].uses;
      if (std::ranges::count(instruction.inputs, instruction.inputs[i].index, &Operand::index) == 1)
        uses.back().position = start;
      wishes_.emplace_back(instruction.results[i], Value{instruction.inputs[i].index});
    }
  }

  void use(const Operand& input, Point point) {
    if (input.is_value()) values_[input.index].uses.push_back(point);
  }

  void survey() {
    std::uint32_t position = 0;
    for (BlockId id = 0; id < function_.blocks.size(); ++id) {
      const Block& block = function_.blocks[id];
      starts_.push_back(position++);
      for (const Value parameter : block.parameters)
        values_[parameter.id].definition = {id, starts_.back()};
      for (const Instruction& instruction : block.instructions)
        survey_instruction(instruction, id, std::exchange(position, position + 4));
      for_each_input(block.end, [&](const Operand& input) { use(input, {id, position}); });
      ++position;
      for (const Edge& edge : block.end.edges) {
        for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
          if (edge.arguments[i].is_value())
            wishes_.emplace_back(function_.blocks[edge.to].parameters[i],
                                 Value{edge.arguments[i].index});
        }
      }
    }
    starts_.push_back(position);
  }

  /// Goes back from each use to the definition.
  Life& life_of(Value value) {
    Record& record = values_[value.id];
    if (record.life) return *record.life;
    Life life{{record.definition.position, record.definition.position}};
    for (std::vector<Point> open = record.uses; !open.empty();) {
      const auto [block, position] = open.back();
      open.pop_back();
      const bool is_home = block == record.definition.block;
      const auto [stretch, is_new] =
          life.try_emplace(is_home ? record.definition.position : starts_[block], position);
      stretch->second = std::max(stretch->second, position);
      if (!is_new) continue;
      effort_.spend(8 * predecessors_[block].size());
      for (const BlockId before : predecessors_[block])
        open.push_back({before, starts_[before + 1] - 1});
    }
    return record.life.emplace(std::move(life));
  }

  Value leader(Value value) {
    while (leaders_[value.id] != value)
      value = leaders_[value.id] = leaders_[leaders_[value.id].id];
    return value;
  }

  void merge(Value a, Value b) {
    a = leader(a), b = leader(b);
    if (a == b) return;
    if (life_of(a).size() < life_of(b).size()) std::swap(a, b);
    effort_.spend(life_of(b).size());
    if (overlap(life_of(b), life_of(a))) return;
    life_of(a).merge(life_of(b));
    leaders_[b.id] = a;
  }

  const Function& function_;
  std::vector<std::vector<BlockId>> predecessors_;
  std::vector<Record> values_;
  std::vector<std::uint32_t> starts_;  // of each block, and then the end of all
  std::vector<std::pair<Value, Value>> wishes_;
  std::vector<Value> leaders_;
  Effort effort_;
};

}  // namespace

std::vector<Value> coalesce(const Function& function) { return Coalescer(function).run(); }

}  // namespace holdfast::detail::kernel
