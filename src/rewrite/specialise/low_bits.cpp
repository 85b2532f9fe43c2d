#include "rewrite/specialise/low_bits.hpp"

namespace holdfast::detail::rewrite {

void LowBits::add(const LowBits& other, std::uint32_t factor) {
  constant += other.constant * factor;
  for (const auto& [term, own] : other.terms) {
    terms[term] += own * factor;
    if (terms[term] == 0) terms.erase(term);
  }
}

LowBits LowBitsOf::operator()(const Operand& operand) const {
  LowBits found;
  if (const auto known = operand.is_value() ? known_.find(operand.index) : known_.end();
      known != known_.end()) {
    found = known->second;
  } else if (!operand.is_constant()) {
    found.terms[{operand.kind, operand.index}] = 1;
  }
  found.constant += static_cast<std::uint32_t>(operand.bits);
  return found;
}

void LowBitsOf::note(const Traced& traced) {
  using enum kernel::Verb;
  constexpr std::uint32_t minus = ~std::uint32_t{0};
  const Instruction& one = traced.instruction;
  const kernel::Arithmetic& arithmetic = one.opcode.arithmetic;
  const auto is_plain = [](const Operand& input) {
    return input.kind == Operand::Kind::integer || input.is_value() ||
           input.kind == Operand::Kind::shape;
  };
  if (traced.guard || arithmetic.verb == unknown || arithmetic.type.bits < 32 ||
      arithmetic.result.bits < 32 || arithmetic.takes_high_half ||
      one.layout != 'r' + std::string(inputs_of(arithmetic.verb), 'i') ||
      !std::ranges::all_of(one.inputs, is_plain))
    return;
  const auto input = [&](std::size_t i) { return (*this)(one.inputs[i]); };
  LowBits result;
  if (arithmetic.verb == move || arithmetic.verb == convert || arithmetic.verb == negate) {
    result.add(input(0), arithmetic.verb == negate ? minus : 1);
  } else if (arithmetic.verb == add || arithmetic.verb == subtract) {
    result = input(0);
    result.add(input(1), arithmetic.verb == add ? 1 : minus);
  } else if (arithmetic.verb == shift_left && input(1).terms.empty() && input(1).constant < 32) {
    result.add(input(0), 1U << input(1).constant);
  } else if (arithmetic.verb == multiply || arithmetic.verb == multiply_add) {
    const std::size_t number = input(0).terms.empty() ? 0 : 1;
    if (!input(number).terms.empty()) return;
    if (arithmetic.verb == multiply_add) result = input(2);
    result.add(input(1 - number), input(number).constant);
  } else {
    return;
  }
  known_[one.results[0].id] = std::move(result);
}

}  // namespace holdfast::detail::rewrite
