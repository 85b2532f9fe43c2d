#include <utility>

#include "kernel/ssa.hpp"

namespace holdfast::detail::kernel {
namespace {

class Verifier {
 public:
  explicit Verifier(const Function& function)
      : function_(function), homes_(function.types.size(), unset) {}

  std::string run() && {
    for (const Block& block : function_.blocks) check_edges(block.end);
    if (!broken_.empty()) return broken_;
    if (reverse_postorder(function_).size() != function_.blocks.size())
      return "a block cannot be reached";
    const Dominators dominators(function_);
    for (const BlockId id : dominators.preorder) {
      const Block& block = function_.blocks[id];
      const auto define = [&](Value value) {
        require(value.id < homes_.size() && std::exchange(homes_[value.id], id) == unset,
                "a value is set twice");
      };
      const auto use = [&](const Operand& input) {
        require(!input.is_value() || (input.index < homes_.size() && homes_[input.index] != unset &&
                                      dominators.dominates(homes_[input.index], id)),
                "a value is used where it may not be set");
        require(input.kind != Operand::Kind::symbol || input.index < function_.symbols.size(),
                "a symbol is missing");
      };
      std::ranges::for_each(block.parameters, define);
      for (const Instruction& instruction : block.instructions) {
        check_operands(instruction);
        std::ranges::for_each(instruction.inputs, use);
        std::ranges::for_each(instruction.results, define);
      }
      for_each_input(block.end, use);
    }
    return broken_;
  }

 private:
  static constexpr BlockId unset = ~BlockId{0};

  void require(bool holds, const char* rule) {
    if (!holds && broken_.empty()) broken_ = rule;
  }

  /// A constant has any.
  [[nodiscard]] bool has_type(const Operand& operand, Type type) const {
    return !operand.is_value() ||
           (operand.index < function_.types.size() && function_.types[operand.index] == type);
  }

  void check_edges(const Terminator& end) {
    using enum Terminator::Kind;
    require(end.kind == table ? !end.edges.empty()
                              : end.edges.size() == (end.kind == jump     ? 1U
                                                     : end.kind == branch ? 2U
                                                                          : 0U),
            "a block has the wrong number of edges");
    require(end.kind != branch || has_type(end.condition, Type::predicate),
            "a branch is on no predicate");
    for (const Edge& edge : end.edges) {
      require(edge.to > 0 && edge.to < function_.blocks.size(),
              "an edge leads nowhere, or to the first block");
      require(!broken_.empty() ||
                  std::ranges::equal(edge.arguments, function_.blocks[edge.to].parameters,
                                     [&](const Operand& argument, Value parameter) {
                                       return parameter.id < function_.types.size() &&
                                              has_type(argument, function_.types[parameter.id]);
                                     }),
              "an edge does not have its block's parameters");
    }
  }

  void check_operands(const Instruction& instruction) {
    const auto count = [&](char own) {
      return static_cast<std::size_t>(std::ranges::count(instruction.layout, own) +
                                      std::ranges::count(instruction.layout, 'u'));
    };
    const CallShape* const call = instruction.call.get();
    require((instruction.opcode.effect == Effect::control) == (call != nullptr),
            "control is inside a block");
    require(
        instruction.results.size() == (call != nullptr ? call->returned.size() : count('r')) &&
            instruction.inputs.size() == (call != nullptr ? 1 + call->passed.size() : count('i')),
        "an instruction does not have the operands of its layout");
    require(!instruction.opcode.is_access() || !instruction.inputs.empty(),
            "an access has no address");
  }

  const Function& function_;
  std::vector<BlockId> homes_;  // of each value
  std::string broken_;
};

}  // namespace

std::string verify(const Function& function) {
  return function.blocks.empty() ? "it has no block" : Verifier(function).run();
}

}  // namespace holdfast::detail::kernel
