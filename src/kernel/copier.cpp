#include "kernel/copier.hpp"

namespace holdfast::detail::kernel {

Copier::Copier(Builder& out, const Function& source)
    : out_(out),
      source_(source),
      predecessors_(find_predecessors(source)),
      values_(source.types.size()),
      symbols_(source.symbols.size()) {
  while (labels_.size() < source.blocks.size()) labels_.push_back(out.label());
  for (std::uint32_t i = 0; i < shape_registers; ++i) shape_.at(i) = Operand::shape(i);
}

void Copier::replace(const Operand& old, const Operand& replacement) {
  if (old.kind == Operand::Kind::shape) shape_.at(old.index) = replacement;
  if (old.kind == Operand::Kind::symbol) symbols_[old.index] = replacement;
  if (old.is_value()) values_[old.index] = replacement;
}

Operand Copier::operator()(const Operand& operand) {
  if (operand.kind == Operand::Kind::shape) return shape_.at(operand.index).plus(operand.bits);
  if (operand.kind != Operand::Kind::symbol && !operand.is_value()) return operand;
  std::optional<Operand>& known = (operand.is_value() ? values_ : symbols_)[operand.index];
  if (!known)
    known = operand.is_value() ? out_.variable(source_.types[operand.index])
                               : out_.import(source_, operand.index);
  return known->plus(operand.bits);
}

Value Copier::operator()(Value value) { return {(*this)(Operand(value)).index}; }

Copier::Copy Copier::copy_of(const Instruction& instruction) {
  Instruction copy = instruction;
  for (Operand& input : copy.inputs) input = (*this)(input);
  for (Value& result : copy.results) result = (*this)(result);
  return {instruction, std::move(copy), std::nullopt};
}

Terminator Copier::copy_end(BlockId block) {
  Terminator end = source_.blocks[block].end;
  if (const auto settled = settled_.find(block); settled != settled_.end())
    end = {Terminator::Kind::jump, {}, {end.edges[settled->second]}};
  for_each_input(end, [&](Operand& input) { input = (*this)(input); });
  for (Edge& edge : end.edges) edge.to = labels_[edge.to].id;
  return end;
}

void Copier::place(BlockId block) {
  std::vector<Value> parameters = source_.blocks[block].parameters;
  for (Value& parameter : parameters) parameter = (*this)(parameter);
  out_.place(labels_[block], std::move(parameters), source_.blocks[block].is_predicated);
}

bool Copier::has_predicated_end(BlockId head) const {
  if (!predicate_after(source_, head, predecessors_) ||
      source_.blocks[head + 1].instructions.empty() || predecessors_[head + 2].size() != 2)
    return false;
  const Block& block = source_.blocks[head + 1];
  std::vector<Value> unseen = block.instructions[0].results;
  return std::ranges::all_of(block.end.edges[0].arguments, [&](const Operand& argument) {
    return argument.is_value() && std::erase(unseen, Value{argument.index}) == 1;
  });
}

Copier::Copy Copier::copy_predicated_end(BlockId head) {
  const Condition condition = *predicate_after(source_, head, predecessors_);
  const Edge& around = source_.blocks[head].end.edges[condition.is_negated ? 0 : 1];
  const Block& block = source_.blocks[head + 1];
  for (std::size_t i = 0; i < around.arguments.size(); ++i) {
    const Value merged = (*this)(source_.blocks[head + 2].parameters[i]);
    if (around.arguments[i].kind != Operand::Kind::undefined)
      out_.assign(merged, (*this)(around.arguments[i]));
    replace(block.end.edges[0].arguments[i], merged);
  }
  Copy copy = copy_of(block.instructions[0]);
  copy.predicate = Condition{(*this)(condition.value), condition.is_negated};
  return copy;
}

void Copier::copy_all(const OnInstruction& on_instruction, const OnEnd& on_end, BlockId first) {
  for (BlockId block = first; block < source_.blocks.size(); ++block) {
    if (block > 0) place(block);
    for (;; block += 2) {
      for (const Instruction& instruction : source_.blocks[block].instructions)
        on_instruction(copy_of(instruction));
      if (!has_predicated_end(block)) break;
      on_instruction(copy_predicated_end(block));
    }
    on_end ? on_end(copy_end(block), block) : out_.end(copy_end(block));
  }
}

void Copier::copy_inline(const OnInstruction& on_instruction) {
  const Builder::Label after = out_.label();
  copy_all(on_instruction, [&](Terminator end, BlockId) {
    const bool returns = end.kind == Terminator::Kind::ret ||
                         (source_.is_kernel && end.kind == Terminator::Kind::exit);
    returns ? out_.jump(after) : out_.end(std::move(end));
  });
  out_.place(after);
}

}  // namespace holdfast::detail::kernel
