#include "rewrite/guard/arrays.hpp"

#include <utility>

namespace holdfast::detail::rewrite {

Arrays::Arrays(const kernel::Function& function)
    : function_(function), values_(function.types.size()) {
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    const auto grow = [&](kernel::Value value, const Origins& more) {
      const Origins now = either(values_[value.id], more);
      has_grown = std::exchange(values_[value.id], now) != now || has_grown;
    };
    for (const kernel::Block& block : function.blocks) {
      for (const kernel::Instruction& instruction : block.instructions) {
        for (const kernel::Value result : instruction.results) grow(result, result_of(instruction));
      }
      for (const kernel::Edge& edge : block.end.edges) {
        for (std::size_t i = 0; i < edge.arguments.size(); ++i)
          grow(function.blocks[edge.to].parameters[i], of(edge.arguments[i]));
      }
    }
  }
}

std::vector<kernel::SymbolId> Arrays::behind(const kernel::Operand& address) const {
  const Origins origins = of(address);
  if (origins.may_be_number || origins.is_tangled) return {};
  return {origins.arrays.begin(), origins.arrays.end()};
}

Arrays::Origins Arrays::either(Origins a, const Origins& b) {
  a.arrays.insert(b.arrays.begin(), b.arrays.end());
  return {std::move(a.arrays), a.may_be_number || b.may_be_number, a.is_tangled || b.is_tangled};
}

Arrays::Origins Arrays::of(const kernel::Operand& operand) const {
  if (operand.is_value()) return values_[operand.index];
  if (operand.kind == kernel::Operand::Kind::undefined) return {};
  const kernel::Symbol* const symbol = function_.symbol_in(operand);
  const bool is_array = symbol != nullptr && (symbol->space == kernel::Space::shared ||
                                              symbol->space == kernel::Space::local);
  return is_array ? Origins{{operand.index}} : Origins{.may_be_number = true};
}

Arrays::Origins Arrays::result_of(const kernel::Instruction& instruction) const {
  using kernel::Op;
  const kernel::Opcode& opcode = instruction.opcode;
  const std::vector<kernel::Operand>& in = instruction.inputs;
  const auto mixed = [&](std::span<const kernel::Operand> inputs) {
    Origins all;
    for (const kernel::Operand& input : inputs) all = either(all, of(input));
    return Origins{.may_be_number = true, .is_tangled = all.is_tangled || !all.arrays.empty()};
  };
  const auto sum = [](const Origins& a, const Origins& b) {
    Origins made = either(a, b);
    made.may_be_number = a.may_be_number && b.may_be_number;
    made.is_tangled = made.is_tangled || (!a.arrays.empty() && !b.arrays.empty());
    return made;
  };
  if (opcode.effect > kernel::Effect::placed || opcode.op == Op::setp)
    return {.may_be_number = true};
  if (instruction.results.size() != 1 || !opcode.type.is_integer()) return mixed(in);
  if (opcode.is_any({Op::mov, Op::cvta, Op::cvt}) && in.size() == 1) return of(in[0]);
  if (opcode.op == Op::selp && in.size() == 3) return either(of(in[0]), of(in[1]));
  if (opcode.op == Op::add && in.size() == 2) return sum(of(in[0]), of(in[1]));
  if (opcode.op == Op::sub && in.size() == 2) return sum(of(in[0]), mixed(std::span(in).last(1)));
  if (opcode.op == Op::mad && in.size() == 3) return sum(of(in[2]), mixed(std::span(in).first(2)));
  return mixed(in);
}

}  // namespace holdfast::detail::rewrite
