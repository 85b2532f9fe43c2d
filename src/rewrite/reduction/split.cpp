#include "rewrite/reduction/split.hpp"

#include <ranges>
#include <utility>

#include "core/text.hpp"
#include "core/type.hpp"
#include "kernel/ssa.hpp"
#include "rewrite/reduction/dependences.hpp"

namespace holdfast::detail::rewrite {
namespace {

using kernel::make_instruction;
using kernel::Unsupported;
using kernel::Value;
using Item = Dependences::Item;

constexpr std::size_t most_blocks = 512;
constexpr std::size_t most_handed_bytes = 32;

class Splitter {
 public:
  explicit Splitter(const KernelInfo& kernel)
      : kernel_(kernel),
        source_(*kernel.function),
        graph_(source_),
        definitions_(find_definitions(source_)),
        homes_(source_.types.size()) {
    for (BlockId id = 0; id < source_.blocks.size(); ++id) {
      for (const Value parameter : source_.blocks[id].parameters) homes_[parameter.id] = id;
      for (const Instruction& one : source_.blocks[id].instructions) {
        for (const Value result : one.results) homes_[result.id] = id;
      }
    }
  }

  Halves run() && {
    find_tail();
    std::vector<Item> head, tail, loads;
    for_each_instruction(source_, [&](const Instruction& one) {
      const Item item = graph_.of(one);
      if (has_effect(one)) (in_tail_[item] ? tail : head).push_back(item);
      if (!in_tail_[item] && kernel_.access_of(one) != nullptr) loads.push_back(item);
    });
    if (head.empty()) throw Unsupported{"all that it stores needs other threads"};
    from_loads_ = graph_.needing(loads);

    const auto is_given = [&](Value value) { return can_be_handed(value); };
    Dependences::Items for_tail = graph_.needed_by(tail, is_given);
    for (Value value; value.id < source_.types.size(); ++value.id) {
      if (!for_tail[Dependences::of(value)] || !can_be_handed(value)) continue;
      for_tail[Dependences::of(value)] = false;
      head.push_back(Dependences::of(value));
      handed_.push_back(value);
    }
    return {half_with(graph_.needed_by(head), &Splitter::hand_over),
            half_with(for_tail, &Splitter::take_over)};
  }

 private:
  static bool has_effect(const Instruction& one) {
    return one.opcode.writes || one.opcode.effect == kernel::Effect::warp ||
           one.opcode.effect == kernel::Effect::barrier;
  }

  /// Whether it has to do with other threads, or with where this one runs.
  [[nodiscard]] bool is_collective(const Instruction& one) const {
    const auto is_placed = [&](const Operand& input) {
      const kernel::Symbol* const symbol = source_.symbol_in(input);
      return symbol != nullptr && (symbol->kind == kernel::Symbol::Kind::special_register ||
                                   symbol->space == kernel::Space::shared);
    };
    if (one.opcode.is_pure() || one.opcode.op == Op::pragma)
      return std::ranges::any_of(one.inputs, is_placed);
    if (!one.opcode.is_access() && !has_effect(one))
      throw Unsupported{"it has the instruction " + one.opcode.spelling()};
    const analysis::ArgumentAccess* const access = kernel_.access_of(one);
    return access == nullptr || access->is_ambiguous || one.opcode.is_any({Op::atom, Op::red});
  }

  /// A buffer that the tail writes is the tail's alone.
  void find_tail() {
    std::vector<Item> items;
    for_each_instruction(source_, [&](const Instruction& one) {
      if (is_collective(one)) items.push_back(graph_.of(one));
    });
    for (std::size_t known = 0; std::exchange(known, items.size()) != items.size();) {
      in_tail_ = graph_.needing(items);
      for (const auto& [store, arguments, is_ambiguous] : kernel_.accesses) {
        if (!store->opcode.writes || !in_tail_[graph_.of(*store)]) continue;
        for (const analysis::ArgumentAccess& other : kernel_.accesses) {
          const Item item = graph_.of(*other.instruction);
          if (in_tail_[item] || std::ranges::count(arguments, other.arguments[0]) == 0) continue;
          in_tail_[item] = true;
          items.push_back(item);
        }
      }
    }
    if (items.empty()) throw Unsupported{"it has no reduction"};
  }

  [[nodiscard]] bool has_heads_store(BlockId block) const {
    return std::ranges::any_of(source_.blocks[block].instructions, [&](const Instruction& one) {
      return one.opcode.writes && !in_tail_[graph_.of(one)];
    });
  }

  /// The blocks that a thread can get to after `start`, without passing one that `stops` it.
  template <class Stops>
  [[nodiscard]] std::vector<bool> blocks_after(BlockId start, const Stops& stops) const {
    std::vector<bool> are_reached(source_.blocks.size());
    for (std::vector open{start}; !open.empty();) {
      const BlockId id = open.back();
      open.pop_back();
      if (stops(id)) continue;
      for (const kernel::Edge& edge : source_.blocks[id].end.edges) {
        if (!are_reached[edge.to]) open.push_back(edge.to);
        are_reached[edge.to] = true;
      }
    }
    return are_reached;
  }

  /// Whether a thread comes there at most once, and only if the head stores in it, before or after.
  bool is_place_to_hand_over(BlockId block) {
    const auto [known, is_new] = places_.try_emplace(block);
    if (!is_new || blocks_after(block, [](BlockId) { return false; })[block]) return known->second;
    const auto stores = [&](BlockId id) { return has_heads_store(id); };
    std::vector<bool> later = blocks_after(block, stores);
    later[block] = true;
    const auto ends_without_a_store = [&](BlockId id) {
      return later[id] && source_.blocks[id].end.edges.empty() && !stores(id);
    };
    const auto all = std::views::iota(BlockId{0}, static_cast<BlockId>(later.size()));
    return known->second = (block != 0 && !blocks_after(0, stores)[block]) ||
                           std::ranges::none_of(all, ends_without_a_store);
  }

  /// The tail works out the others itself. The assembler makes a sign part of the instruction that
  /// uses it, which may give another NaN than it would on its own.
  bool can_be_handed(Value value) {
    const Instruction* const made = definitions_[value.id];
    const kernel::Type type = source_.types[value.id];
    return from_loads_[Dependences::of(value)] && !in_tail_[Dependences::of(value)] &&
           type != kernel::Type::b8 && type != kernel::Type::b128 &&
           kernel_.pointers.of(value).sources.none() &&
           (made == nullptr || !made->opcode.is_any({Op::neg, Op::abs, Op::mov})) &&
           is_place_to_hand_over(homes_[value.id]);
  }

  [[nodiscard]] std::size_t bytes_in(Value value) const {
    return std::max<std::size_t>(bytes_of(source_.types[value.id]), 2);
  }

  static Value new_value(Function& function, kernel::Type type) {
    function.types.push_back(type);
    return {static_cast<std::uint32_t>(function.types.size() - 1)};
  }

  void hand_over(Function& head, Value value, const Operand& address) const {
    std::vector<Instruction>& code = head.blocks[homes_[value.id]].instructions;
    Value word = value;
    if (source_.types[value.id] == kernel::Type::predicate) {
      word = new_value(head, kernel::Type::b16);
      code.push_back(make_instruction("selp.b16", {word}, {1, 0, value}));
    }
    code.push_back(
        make_instruction(core::cat("st.local.b", 8 * bytes_in(value)), {}, {address, word}));
  }

  void take_over(Function& tail, Value value, const Operand& address) const {
    std::vector<Instruction>& code = tail.blocks[0].instructions;
    Value word = value;
    if (source_.types[value.id] == kernel::Type::predicate) {
      word = new_value(tail, kernel::Type::b16);
      code.insert(code.begin(), make_instruction("setp.ne.b16", {value}, {word, 0}));
    }
    code.insert(code.begin(),
                make_instruction(core::cat("ld.local.b", 8 * bytes_in(value)), {word}, {address}));
  }

  template <class Add>
  [[nodiscard]] Half half_with(const Dependences::Items& items, Add add) const {
    Function half = graph_.with_only(items);
    const Operand array = Operand::symbol(static_cast<kernel::SymbolId>(half.symbols.size()));
    std::size_t bytes = 0;
    for (const Value value : handed_) {
      bytes = core::round_up(bytes, bytes_in(value));
      (this->*add)(half, value, array.plus(bytes));
      bytes += bytes_in(value);
    }
    if (bytes > most_handed_bytes) throw Unsupported{"its reduction needs too many values"};
    half.symbols.push_back(
        {kernel::Symbol::Kind::variable, "hf_handed", kernel::Space::local, nullptr,
         ptx::Declaration{.space = ".local",
                          .qualifiers = {".align 8", ".b8"},
                          .variables = {{"hf_handed", core::cat('[', bytes, ']')}}}});
    Half result{std::make_shared<const Function>(finished(std::move(half)))};
    for (const analysis::ArgumentAccess& access : kernel_.accesses)
      result.accesses.push_back(items[graph_.of(*access.instruction)]);
    return result;
  }

  const KernelInfo& kernel_;
  const Function& source_;
  Dependences graph_;
  std::vector<const Instruction*> definitions_;
  std::vector<BlockId> homes_;  // of each value
  Dependences::Items in_tail_;
  Dependences::Items from_loads_;   // of the head
  std::map<BlockId, bool> places_;  // of `is_place_to_hand_over`
  std::vector<Value> handed_;
};

}  // namespace

Halves halves_of(const KernelInfo& kernel) {
  if (!kernel.obstacle.empty() || kernel.may_trap || kernel.local_bytes > 0 ||
      kernel.function->blocks.size() > most_blocks)
    throw Unsupported{"it cannot be parted"};
  return Splitter(kernel).run();
}

}  // namespace holdfast::detail::rewrite
