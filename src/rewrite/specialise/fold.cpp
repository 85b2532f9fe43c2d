#include "rewrite/specialise/fold.hpp"

#include "core/text.hpp"
#include "kernel/ssa.hpp"

namespace holdfast::detail::rewrite {
namespace {

Function with_stated_sizes(const Function& source, const LaunchFacts& facts) {
  Builder out(source);
  Copier copier(out, source);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::size_t size = kernel::first_size_register + axis;
    copier.replace(Operand::shape(size), facts.block.at(axis));
    copier.replace(Operand::shape(size + analysis::first_block_axis),
                   stated_blocks(out, facts, axis));
    if (facts.block.at(axis) == 1) copier.replace(Operand::shape(axis), 0);
  }
  copier.copy_all([&](Copier::Copy copy) { copier.add(std::move(copy)); });
  return std::move(out).finish();
}

/// One pass in reverse postorder. The assembler folds what that leaves, but the later rewrites need
/// to see strides as numbers.
class Folder {
  using Known = std::optional<std::uint64_t>;

 public:
  Folder(Function& function, const LaunchFacts& facts)
      : function_(function), facts_(facts), known_(function.types.size()) {}

  void run() && {
    const std::vector<std::vector<BlockId>> predecessors = find_predecessors(function_);
    std::vector<bool> is_done(function_.blocks.size()), is_live = is_done;
    is_live[0] = true;
    for (const BlockId id : reverse_postorder(function_)) {
      Block& block = function_.blocks[id];
      const bool is_loop =
          !std::ranges::all_of(predecessors[id], [&](BlockId one) -> bool { return is_done[one]; });
      is_done[id] = true;
      if (is_loop) {
        for (const kernel::Value parameter : block.parameters) known_[parameter.id].reset();
      } else if (!is_live[id]) {
        continue;
      }
      for (Instruction& instruction : block.instructions) fold(instruction);
      settle(id);
      for (const kernel::Edge& edge : block.end.edges) {
        const bool is_first = !is_live[edge.to];
        is_live[edge.to] = true;
        for (std::size_t i = 0; !is_done[edge.to] && i < edge.arguments.size(); ++i) {
          Known& own = known_[function_.blocks[edge.to].parameters[i].id];
          own = is_first || own == value_of(edge.arguments[i]) ? value_of(edge.arguments[i])
                                                               : Known();
        }
      }
    }
  }

 private:
  [[nodiscard]] Known value_of(const Operand& input) const {
    return input.is_value() && input.bits == 0    ? known_[input.index]
           : input.kind == Operand::Kind::integer ? Known(input.bits)
                                                  : Known();
  }

  [[nodiscard]] Known loaded(const Instruction& load) const {
    const std::optional<std::size_t> parameter = function_.parameter_in(load.inputs[0]);
    if (!parameter || *parameter >= facts_.parameters.size() || !load.opcode.type.is_integer() ||
        load.opcode.bytes() > sizeof(std::uint64_t))
      return std::nullopt;
    const auto& bytes = facts_.parameters[*parameter].bytes;
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < load.opcode.bytes(); ++i) {
      const std::uint64_t at = load.inputs[0].bits + i;
      if (at >= bytes.size() || !bytes[at]) return std::nullopt;
      value |= std::uint64_t{*bytes[at]} << 8 * i;
    }
    return load.opcode.arithmetic.type.of(value);
  }

  /// Also turns the inputs that are known into literals.
  Known computed(Instruction& one) const {
    const kernel::Arithmetic& arithmetic = one.opcode.arithmetic;
    if (arithmetic.verb == kernel::Verb::unknown ||
        one.layout != 'r' + std::string(inputs_of(arithmetic.verb), 'i'))
      return std::nullopt;
    std::array<std::uint64_t, 4> inputs{};
    bool are_known = true;
    for (std::size_t i = 0; i < one.inputs.size(); ++i) {
      const Known own = value_of(one.inputs[i]);
      are_known = are_known && own;
      inputs.at(i) = arithmetic.type.bits == 1 ? (own.value_or(0) != 0 ? 1 : 0) : own.value_or(0);
      if (own && one.inputs[i].is_value() && is_word({one.inputs[i].index})) one.inputs[i] = *own;
    }
    return are_known ? evaluate(arithmetic, inputs) : std::nullopt;
  }

  [[nodiscard]] std::size_t bytes_in(kernel::Value value) const {
    return bytes_of(function_.types[value.id]);
  }
  [[nodiscard]] bool is_word(kernel::Value value) const {
    return bytes_in(value) >= 2 && bytes_in(value) <= 8;
  }

  void fold(Instruction& one) {
    if (one.results.size() != 1 || !one.opcode.is_pure()) return;
    const kernel::Value result = one.results[0];
    const bool is_predicate = function_.types[result.id] == kernel::Type::predicate;
    if (!is_predicate && !is_word(result)) return;
    const Known value = one.opcode.loads_parameter() ? loaded(one) : computed(one);
    if (!value) return;
    // Compilers write a literal with its top bit as the sign, whatever the instruction's type.
    const auto bits = static_cast<unsigned>(8 * bytes_in(result));
    const std::uint64_t literal = kernel::IntegerType{std::max(bits, 1U), true}.of(*value);
    known_[result.id] = literal;
    one = kernel::make_instruction(is_predicate ? "mov.pred" : core::cat("mov.b", bits), {result},
                                   {literal});
  }

  void settle(BlockId id) {
    kernel::Terminator& end = function_.blocks[id].end;
    const Known holds = value_of(end.condition);
    if (end.kind != kernel::Terminator::Kind::branch || !holds) return;
    for (const kernel::Edge& edge : end.edges) function_.blocks[edge.to].is_predicated = false;
    end = {kernel::Terminator::Kind::jump, {}, {end.edges[*holds != 0 ? 0 : 1]}};
  }

  Function& function_;
  const LaunchFacts& facts_;
  std::vector<Known> known_;  // of each value
};

void drop_unused_instructions(Function& function) {
  std::vector<std::uint32_t> uses = count_uses(function);
  for (auto block = function.blocks.rbegin(); block != function.blocks.rend(); ++block) {
    std::vector<Instruction>& all = block->instructions;
    for (std::size_t i = all.size(); i-- > 0 && !block->is_predicated;) {
      const auto is_used = [&](kernel::Value result) { return uses[result.id] > 0; };
      if (!all[i].opcode.is_pure() || std::ranges::any_of(all[i].results, is_used)) continue;
      for (const Operand& input : all[i].inputs) {
        if (input.is_value()) --uses[input.index];
      }
      all.erase(all.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
}

}  // namespace

Function folded(const Function& function, const LaunchFacts& facts) {
  Function result = with_stated_sizes(function, facts);
  Folder(result, facts).run();
  result = finished(std::move(result));
  drop_unused_instructions(result);
  return finished(std::move(result));
}

Operand stated_blocks(Builder& out, const LaunchFacts& facts, std::size_t axis) {
  const auto which = static_cast<Added>(static_cast<std::size_t>(Added::blocks_x) + axis);
  return facts.grid ? Operand(facts.grid->at(axis))
                    : out.compute("ld.param.u32", {added_parameter(out.function(), which)});
}

}  // namespace holdfast::detail::rewrite
