#include "ir/values.hpp"

#include <gsl/assert>
#include <gsl/util>

#include <limits>

#include "ir/access.hpp"
#include "ir/describe.hpp"

namespace holdfast::detail::ir {
namespace {

using core::whole_number, core::Wide;

std::string text_of(Wide number) {
  return number < 0 ? core::cat(static_cast<std::int64_t>(number))
                    : core::cat(static_cast<std::uint64_t>(number));
}

std::int64_t calculate(const Derived& derived, Wide a, Wide b) {
  const char sign = derived.operation;
  const auto refuse = [&](const char* why) {
    core::fail<OutOfRange>(derived.where, text_of(a), ' ', sign, ' ', text_of(b), why);
  };
  if ((sign == '/' || sign == '%') && b == 0) refuse(" divides by zero");
  Wide result = sign == '+'   ? a + b
                : sign == '-' ? a - b
                : sign == '/' ? a / b
                : sign == '%' ? a % b
                              : 0;
  if ((sign == '*' && __builtin_mul_overflow(a, b, &result)) ||
      result < std::numeric_limits<std::int64_t>::min() ||
      result > std::numeric_limits<std::int64_t>::max())
    refuse(" does not fit in int64_t");
  return static_cast<std::int64_t>(result);
}

/// In `Real`, as IEEE 754 has it.
template <class Real>
Owner calculate_real(char sign, const Value& left, const Value& right) {
  const auto real = [](const Value& value) {
    if (value.type->kind != Kind::floating) return static_cast<Real>(whole_number(value));
    double number = 0;
    std::ignore = core::convert(value, *type_of<double>, &number);
    return static_cast<Real>(number);
  };
  const Real a = real(left), b = real(right);
  return std::make_shared<Real>(sign == '+'   ? a + b
                                : sign == '-' ? a - b
                                : sign == '*' ? a * b
                                              : a / b);
}

Owner calculate(const Derived& derived, const Value& a, const Value& b) {
  if (derived.result->kind != Kind::floating)
    return std::make_shared<std::int64_t>(calculate(derived, whole_number(a), whole_number(b)));
  return derived.result->size == sizeof(float) ? calculate_real<float>(derived.operation, a, b)
                                               : calculate_real<double>(derived.operation, a, b);
}

/// Of a constant, a param or simple arithmetic.
Wide simple_value(const Operand& operand, gsl::span<const Value> params) {
  if (const Value* value = known_value(operand, params)) return whole_number(*value);
  const Derived& derived = *std::get<DerivedPointer>(operand);
  return calculate(derived, simple_value(derived.operands[0], params),
                   simple_value(derived.operands[1], params));
}

using Results = std::map<const Derived*, Owner>;

Arguments arguments_from(const Recording& recording, const State& state,
                         const std::vector<Operand>& operands, const Results& results) {
  Arguments arguments;
  for (const Operand& operand : operands) {
    if (const auto* view = std::get_if<View>(&operand)) {
      const View now = state.now(*view);
      arguments.slots.push_back(
          {state.address(now), recording.count(now), state.owners[now.buffer]});
      continue;
    }
    const Value* value = known_value(operand, state.params);
    arguments.values.push_back(
        value != nullptr ? value->object : results.at(std::get<DerivedPointer>(operand).get()));
    arguments.slots.push_back({arguments.values.back().get(), 1});
  }
  return arguments;
}

Results derive_all(const Recording& recording, const State& state,
                   std::span<const Operand> operands) {
  Results results;
  for (const Derived* derived : derived_in(operands)) {
    const Arguments arguments = arguments_from(recording, state, derived->operands, results);
    if (derived->operation != 0) {
      const auto side = [&](std::size_t i) {
        return Value{&recording.type_of(derived->operands[i]), arguments.values[i]};
      };
      results[derived] = calculate(*derived, side(0), side(1));
      continue;
    }
    detail::Exchange exchange;
    call(*derived->closure, arguments.slots.data(), exchange, derived->where);
    results[derived] = std::move(exchange.result);
  }
  return results;
}

/// Each launch with new sizes comes here for each window, so the usual cases count no reference.
Wide number_in(const State& state, const Operand& operand) {
  return known_value(operand, state.params) != nullptr || is_simple_arithmetic(operand)
             ? simple_value(operand, state.params)
             : whole_number(evaluate(*state.recording, state, operand));
}

}  // namespace

const Value* known_value(const Operand& operand, gsl::span<const Value> params) {
  const auto* use = std::get_if<ParamUse>(&operand);
  return use != nullptr ? &params[use->param] : std::get_if<Value>(&operand);
}

void call(detail::Closure& closure, const detail::Slot* slots, detail::Exchange& exchange,
          Where where) {
  struct Frame {
    const detail::Closure* closure;
    const Frame* outer;
  };
  thread_local const Frame* innermost = nullptr;
  for (const Frame* frame = innermost; frame != nullptr; frame = frame->outer) {
    if (frame->closure != &closure) continue;
    core::fail(where, "this node's derive or capture function uses an exec of its own graph, ",
               "which would have to call it again before it has returned");
  }
  const Frame frame{&closure, innermost};
  innermost = &frame;
  const auto leave = gsl::finally([&] { innermost = frame.outer; });
  closure(slots, exchange);
}

bool is_enabled(const Recording& recording, const State& state, Id node) {
  for (; node != none; node = recording.nodes[node].subgraph) {
    if (state.disabled[node]) return false;
  }
  return true;
}

Value evaluate(const Recording& recording, const State& state, const Operand& operand) {
  if (const Value* value = known_value(operand, state.params)) return *value;
  const Derived* derived = std::get<DerivedPointer>(operand).get();
  return {derived->result, derive_all(recording, state, {&operand, 1}).at(derived)};
}

Value evaluate(const Recording& recording, const State& state, const Operand& operand,
               std::int64_t& room) {
  if (!is_simple_arithmetic(operand) || recording.type_of(operand).kind == Kind::floating)
    return evaluate(recording, state, operand);
  room = static_cast<std::int64_t>(simple_value(operand, state.params));
  return {type_of<std::int64_t>, Owner(Owner(), &room)};
}

View State::now(const View& view) const {
  if (!view.window) return view;
  View found{view.buffer, view.use, view.offset, view.window->extent, view.element};
  for (std::size_t i = 0; i < view.window->steps.size(); ++i) {
    const auto& [element, is_cast, where] = view.window->steps[i];
    const Wide offset = number_in(*this, view.window->numbers[2 * i]);
    const Wide count = number_in(*this, view.window->numbers[2 * i + 1]);
    const std::size_t size = element->size;
    if (is_cast &&
        (found.bytes % size != 0 || access_of(*recording, found).begin % element->alignment != 0)) {
      core::fail<OutOfRange>(where, "the ", found.bytes, " bytes from byte ", found.offset, " of ",
                             describe(*recording, recording->whole(view.buffer)),
                             " are not aligned elements of ", core::spell(*element));
    }
    if (offset < 0 || count < 0 || (offset + count) * size > found.bytes) {
      core::fail<OutOfRange>(where, "slice(", text_of(offset), ", ", text_of(count),
                             ") is out of range for the ",
                             core::counted(found.bytes / size, size == 1 ? "byte" : "element"),
                             " of ", describe(*recording, view));
    }
    found.offset += static_cast<std::size_t>(offset) * size;
    found.bytes = static_cast<std::size_t>(count) * size;
  }
  return found;
}

Arguments arguments_for(const Recording& recording, const State& state,
                        const std::vector<Operand>& operands) {
  return arguments_from(recording, state, operands, derive_all(recording, state, operands));
}

void fail_fit(const Value& value, const Type& to, Where where, std::string_view what) {
  core::fail(where, what, ":\n  ", core::show(value), " does not fit in ", core::spell(to));
}

std::uint64_t count_of(const Value& value, std::string_view what, Where where) {
  std::uint64_t count = 0;
  if (!core::convert(value, *detail::type_of<std::uint64_t>, &count)) {
    core::fail(where, what, " is ", core::show(value), ", but cannot be negative");
  }
  return count;
}

}  // namespace holdfast::detail::ir
