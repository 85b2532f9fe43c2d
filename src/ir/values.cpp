#include "ir/values.hpp"

#include <gsl/util>

namespace holdfast::detail::ir {
namespace {

using Results = std::map<const Derived*, Owner>;

Arguments arguments_from(const Recording& recording, const State& state,
                         const std::vector<Operand>& operands, const Results& results) {
  Arguments arguments;
  for (const Operand& operand : operands) {
    if (const auto* view = std::get_if<View>(&operand)) {
      arguments.slots.push_back({state.address(*view), recording.count(*view)});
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
    detail::Exchange exchange;
    call(*derived->closure, arguments.slots.data(), exchange, derived->where);
    results[derived] = std::move(exchange.result);
  }
  return results;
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
