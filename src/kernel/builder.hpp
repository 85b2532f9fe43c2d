// Writes a function as one would write assembly: instructions, labels and jumps. A value may be set
// any number of times; `finish` makes SSA of that.
#pragma once

#include <map>

#include "kernel/flow.hpp"

namespace holdfast::detail::kernel {

/// With the usual layout: its result first, and a vector where the opcode says so.
Instruction make_instruction(Opcode opcode, std::vector<Value> results,
                             std::vector<Operand> inputs);

/// Of the register that takes what `opcode` gives.
Type result_type(const Opcode& opcode);

class Builder {
 public:
  struct Label {
    BlockId id;
  };

  /// It takes the name, attributes and symbols of `header`, and none of its code.
  explicit Builder(const Function& header);

  [[nodiscard]] Function& function() { return function_; }
  [[nodiscard]] Type type_of(Value value) const { return function_.types[value.id]; }

  Operand add_symbol(Symbol symbol);
  /// At the end of the list. It is an array of bytes.
  Operand add_parameter(std::string name, std::size_t bytes, std::size_t alignment);
  /// A symbol of another function, which is added once however often it is asked for.
  Operand import(const Function& source, SymbolId symbol);

  Value variable(Type type);

  void add(Instruction instruction, const std::optional<Condition>& predicate = {});
  /// Before all that `add` adds.
  void add_at_start(Instruction instruction);
  /// Adds an instruction with one result.
  Value compute(Opcode opcode, std::vector<Operand> inputs);
  void set(Value variable, Opcode opcode, std::vector<Operand> inputs,
           const std::optional<Condition>& predicate = {});
  void assign(Value variable, const Operand& input, const std::optional<Condition>& predicate = {});

  Label label();
  /// The code before it goes on here, unless that has ended.
  void place(Label label, std::vector<Value> parameters = {}, bool is_predicated = false);
  /// Its edges lead to labels.
  void end(Terminator terminator);
  void jump(Label target) { end({Terminator::Kind::jump, {}, {{target.id}}}); }
  void jump_if(const Condition& condition, Label target, bool is_uniform = false);
  void end_if(const Condition& condition, Terminator::Kind kind);
  /// Runs what `write` adds only if the condition holds.
  template <class Write>
  void only_if(const Condition& condition, const Write& write) {
    const Label after = label();
    jump_if({condition.value, !condition.is_negated}, after);
    function_.blocks.back().is_predicated = true;
    write();
    place(after);
  }

  /// May throw `Unsupported`.
  Function finish() &&;

 private:
  Block& current();

  Function function_;
  std::vector<BlockId> places_;  // of each label
  bool has_ended_ = false;
  std::map<std::pair<const Function*, SymbolId>, Operand> imported_;
};

}  // namespace holdfast::detail::kernel
