#include "ptx/registers.hpp"

#include <algorithm>

namespace holdfast::detail::ptx {

Registers first_registers(const Slice& slice, const Grid& grid) {
  Registers first(slice.registers);
  for (std::size_t digit = 0; digit < Digits().size(); ++digit) {
    Affine own;
    own.factors[digit] = 1;
    first[index_register(digit)] = own;
    first[size_register(digit)] = Affine{grid.radices()[digit]};
  }
  std::fill_n(first.begin() + first_parameter, slice.uses_value.size(), Affine{});
  return first;
}

Symbolic value_of(const Input& input, const Registers& registers) {
  const Affine bits{static_cast<std::int64_t>(input.bits)};
  if (input.from == Input::constant) return bits;
  const auto* form = std::get_if<Affine>(&registers[input.from]);
  if (form == nullptr) return registers[input.from];
  return (input.negated ? Affine{form->constant ^ 1} : *form) + bits;
}

Symbolic result_of(const Slice::Step& step, std::size_t element, const Registers& registers,
                   std::span<const Argument> arguments, const Box& box) {
  if (!step.evaluates || step.results[element] == other_number) return Unknown{};
  std::array<Symbolic, 4> inputs;
  for (std::size_t i = 0; i < step.inputs.size(); ++i)
    inputs.at(i) = value_of(step.inputs[i], registers);
  if (step.kind == Operation::Kind::computes)
    return evaluate(step.arithmetic, std::span(inputs).first(step.inputs.size()), box);
  const auto* address = std::get_if<Affine>(inputs.data());
  const auto start = address != nullptr ? address->fixed_over(box) : std::nullopt;
  const auto bits = start
                        ? parameter_of(step, arguments, static_cast<std::uint64_t>(*start), element)
                        : std::nullopt;
  return bits ? Symbolic(Affine{static_cast<std::int64_t>(*bits)}) : Unknown{};
}

}  // namespace holdfast::detail::ptx
