// Copies a function's code into a builder, with other values, symbols and shape. Inlining, fusing,
// tiling and guarding are all this, with their own ideas about some instructions.
#pragma once

#include <functional>

#include "kernel/builder.hpp"

namespace holdfast::detail::kernel {

class Copier {
 public:
  /// An instruction on its way. Its results keep their values where its predicate fails.
  struct Copy {
    const Instruction& original;
    Instruction instruction;
    std::optional<Condition> predicate;
  };
  using OnInstruction = std::function<void(Copy)>;
  /// For one whose edges lead to labels; `block` is the source's.
  using OnEnd = std::function<void(Terminator, BlockId block)>;

  /// `source` must outlive this.
  Copier(Builder& out, const Function& source);

  /// For a value, a symbol or a shape register of the source.
  void replace(const Operand& old, const Operand& replacement);
  /// Has a block's copy jump along one of its edges.
  void settle(BlockId block, std::size_t edge) { settled_[block] = edge; }
  Operand operator()(const Operand& operand);
  Value operator()(Value value);

  /// Copies the blocks from `first` on. The hooks add what they are given, or something else.
  void copy_all(const OnInstruction& on_instruction, const OnEnd& on_end = {}, BlockId first = 0);
  /// With `ret` going on after the copy.
  void copy_inline(const OnInstruction& on_instruction);
  void add(Copy copy) { out_.add(std::move(copy.instruction), copy.predicate); }

  // For a pass that changes the order.
  [[nodiscard]] bool is_one_way_into(BlockId block) const {
    return predecessors_[block].size() == 1;
  }
  /// Whether `head` ends in a predicated instruction, after which its block goes on at `head + 2`.
  [[nodiscard]] bool has_predicated_end(BlockId head) const;
  /// Adds what must come before that instruction.
  Copy copy_predicated_end(BlockId head);
  Copy copy_of(const Instruction& instruction);
  Terminator copy_end(BlockId block);
  void place(BlockId block);

 private:
  Builder& out_;
  const Function& source_;
  std::vector<std::vector<BlockId>> predecessors_;
  std::vector<Builder::Label> labels_;
  std::vector<std::optional<Operand>> values_;
  std::vector<std::optional<Operand>> symbols_;
  std::array<Operand, shape_registers> shape_;
  std::map<BlockId, std::size_t> settled_;
};

}  // namespace holdfast::detail::kernel
