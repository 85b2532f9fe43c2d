#include "ir/operation.hpp"

#include <gsl/util>

#include <algorithm>

namespace holdfast::detail::ir {

Traits Operation::traits() const {
  return std::visit([](const auto& one) { return one.traits; }, kind);
}

Effects Operation::effects() const {
  return std::visit([](const auto& one) { return one.effects(); }, kind);
}

Meaning Operation::meaning() const {
  return std::visit([](const auto& one) { return one.meaning(); }, kind);
}

std::string Operation::title() const {
  return std::visit([](const auto& one) { return one.title(); }, kind);
}

std::string Operation::details(const Recording& recording) const {
  return std::visit([&](const auto& one) { return one.details(in(recording)); }, kind);
}

void Operation::check_values(const Recording& recording, const Params& params) const {
  std::visit([&](const auto& one) { one.check_values(in(recording), params); }, kind);
}

void Operation::check(const Recording& recording) const {
  check_values(recording, {recording.initial_values, true});
  if (!has_window(operands))
    std::visit([&](const auto& one) { one.check_buffers(in(recording)); }, kind);
}

void Operation::check_windows(const State& state, std::vector<Operand>& room) const {
  if (const auto* launch = std::get_if<KernelLaunch>(&kind)) {
    for (std::size_t i = 0; i < launch->kernel->multiples.size(); ++i) {
      if (!launch->needs_multiple(i)) continue;
      const Value value = evaluate(*state.recording, state, operands[i]);
      launch->check_multiple(i, &value, where);
    }
  }
  if (const auto* transform = std::get_if<Transform>(&kind)) {
    for (std::size_t i = 0; i < transform->limits.size(); ++i) {
      if (transform->limits[i] == nullptr ||
          !std::holds_alternative<DerivedPointer>(operands[i + 1]))
        continue;
      std::int64_t number = 0;
      const Value value = evaluate(*state.recording, state, operands[i + 1], number);
      transform->check_limit(i, &value, where);
    }
  }
  if (!has_window(operands)) return;
  room.clear();
  const auto forget = gsl::finally([&] { room.clear(); });
  // Sources first: the target of an upload or a download is not a window that the user wrote.
  for (auto operand = operands.rbegin(); operand != operands.rend(); ++operand) {
    const auto* view = std::get_if<View>(&*operand);
    view != nullptr ? room.emplace_back(state.now(*view)) : room.emplace_back(*operand);
  }
  std::ranges::reverse(room);
  try {
    std::visit(
        [&](const auto& one) { one.check_buffers({*state.recording, room, where, &operands}); },
        kind);
  } catch (const GraphError& error) {
    throw OutOfRange(error.what());
  }
}

}  // namespace holdfast::detail::ir
