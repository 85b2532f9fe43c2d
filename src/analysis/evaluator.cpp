#include "analysis/evaluator.hpp"

#include <cstring>

namespace holdfast::detail::analysis {
namespace {

using State = Abstract::State;

Abstract as_number(std::optional<std::uint64_t> bits) {
  return bits ? Abstract{State::number, 0, *bits} : Abstract{};
}

}  // namespace

Registers Evaluator::first_registers(const Digits& thread) const {
  Registers first(slice_.registers);
  const Digits sizes = launch_.grid.radices();
  for (std::size_t axis = 0; axis < axes; ++axis) {
    first[axis] = as_number(thread.at(axis));
    first[kernel::first_size_register + axis] = as_number(sizes.at(axis));
  }
  first[elsewhere_register].state = State::elsewhere;
  first[zero_register] = as_number(0);
  return first;
}

Registers Evaluator::first_registers(const Box& box) {
  numbers_.clear();
  factors_.clear();
  cuts_.clear();
  Registers first = first_registers(Digits{});
  for (std::size_t axis = 0; axis < axes; ++axis) first[axis] = kept(box.coordinate(axis));
  return first;
}

Abstract Evaluator::kept(const Symbolic& value) {
  if (const auto* cut = std::get_if<Cut>(&value)) {
    cuts_.push_back(*cut);
    return {State::cut, static_cast<std::uint32_t>(cuts_.size() - 1)};
  }
  const auto* form = std::get_if<Affine>(&value);
  if (form == nullptr) return {};
  const auto bits = static_cast<std::uint64_t>(form->constant);
  if (form->factors == Digits{}) return as_number(bits);
  const auto [entry, is_new] = numbers_.try_emplace(form->factors, factors_.size());
  if (is_new) factors_.push_back(&entry->first);
  return {State::affine, entry->second, bits};
}

Affine Evaluator::form_of(const Abstract& value) const {
  return {static_cast<std::int64_t>(value.bits),
          value.state == State::affine ? *factors_[value.index] : Digits{}};
}

Abstract Evaluator::guard_of(const Slice::Step& step, const Registers& registers) {
  if (!step.guard) return as_number(1);
  const Abstract guard = value_of(*step.guard, registers);
  if (guard.state == State::number)
    return as_number((guard.bits & 1U) ^ (step.is_negated ? 1U : 0U));
  return guard.state == State::cut ? guard : Abstract{};
}

Abstract Evaluator::joined(const Abstract& a, const Abstract& b, const Abstract& fork) {
  if (a == b || b.state == State::elsewhere) return a;
  if (a.state == State::elsewhere) return b;
  if (a.is_known() && b.is_known()) return fork;
  return a.is_known() || b.state == State::cut ? b : a;
}

Abstract Evaluator::computed(const Slice::Step& step, const Registers& registers, const Box& box) {
  const kernel::Arithmetic& arithmetic = step.arithmetic;
  std::array<Abstract, 4> in{};
  std::array<std::uint64_t, 4> numbers{};
  bool are_numbers = true;
  bool is_elsewhere = false;
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    in[i] = value_of(step.inputs[i], registers);
    // A constant predicate is true unless it is zero.
    numbers[i] = arithmetic.type.bits == 1 && in[i].bits != 0 ? 1 : in[i].bits;
    are_numbers = are_numbers && in[i].state == State::number;
    is_elsewhere = is_elsewhere || in[i].state == State::elsewhere;
  }
  if (are_numbers) return as_number(evaluate(arithmetic, numbers));
  if (arithmetic.verb == kernel::Verb::select) {
    if (in[2].state == State::number) return in[(in[2].bits & 1U) != 0 ? 0 : 1];
    if (in[2].state == State::cut && in[0] != in[1]) return in[2];
    return joined(in[0], in[1], {});
  }
  if (is_elsewhere) return {arithmetic.result.bits == 64 ? State::elsewhere : State::unknown};
  std::array<Symbolic, 4> inputs;
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    if (in[i].is_known()) inputs[i] = form_of(in[i]);
    if (const Cut* cut = cut_in(in[i])) inputs[i] = *cut;
  }
  return kept(evaluate(arithmetic, std::span(inputs).first(step.inputs.size()), box, splits_));
}

Abstract Evaluator::parameter_in(const Slice::Step& step, std::size_t element,
                                 const Abstract& address, const Box& box) const {
  if (!address.is_known()) return {};
  const std::optional<Wide> start =
      address.state == State::number ? address.bits : form_of(address).fixed_over(box);
  const Argument& argument = launch_.arguments[step.argument];
  if (argument.buffer_bytes) return start == 0 ? as_number(buffer_start) : Abstract{};
  const std::size_t bytes = step.arithmetic.type.bits / 8;
  if (!start || *start < 0 || *start + Wide{element + 1} * bytes > Wide{argument.value.size()})
    return {};
  std::uint64_t bits = 0;
  std::memcpy(&bits, argument.value.data() + static_cast<std::size_t>(*start) + element * bytes,
              bytes);
  return as_number(step.arithmetic.type.of(bits));
}

Abstract Evaluator::result_of(const Slice::Step& step, std::size_t element,
                              const Registers& registers, const Box& box) {
  if (step.results[element] == unknown_register) return {};
  if (step.kind == Slice::Step::Kind::computes) return computed(step, registers, box);
  if (step.kind != Slice::Step::Kind::loads_parameter) return {};
  return parameter_in(step, element, value_of(step.inputs[0], registers), box);
}

void Evaluator::run(const Slice::Step& step, Registers& registers, const Box& box) {
  if (step.kind != Slice::Step::Kind::branches) {
    for (std::size_t i = 0; i < step.results.size(); ++i)
      registers[step.results[i]] = result_of(step, i, registers, box);
    return;
  }
  moved_.clear();
  for (const Input& input : step.inputs) moved_.push_back(value_of(input, registers));
  for (std::size_t i = 0; i < moved_.size(); ++i) registers[step.results[i]] = moved_[i];
}

}  // namespace holdfast::detail::analysis
