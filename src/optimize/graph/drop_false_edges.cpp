#include <algorithm>
#include <utility>

#include "optimize/calls.hpp"
#include "optimize/passes.hpp"
#include "order/build.hpp"

namespace holdfast::detail::optimize {
namespace {

/// The node's operation with its unwritten buffers marked so; nothing if that changes none.
std::optional<ir::Operation> truthful(Calls& calls, Id node) {
  const ir::Operation& operation = calls.recording().operation(node);
  const auto is_written = [](const ir::Operand& operand) {
    const auto* view = std::get_if<ir::View>(&operand);
    return view != nullptr && view->use == ir::Use::writes;
  };
  if (std::ranges::count_if(operation.operands, is_written) < 2) return std::nullopt;
  const Call* const call = calls.of(node);
  if (call == nullptr || !call->is_understood() || call->cost < cost::least_on_the_side ||
      cost::fills_the_gpu(call->grid.threads()) || !call->callee->further.fields.empty())
    return std::nullopt;
  std::optional<ir::Operation> changed;
  for (std::size_t i = 0; i < call->callee->stated(); ++i) {
    if (!is_written(operation.operands[i]) || call->kernel->writes[i]) continue;
    if (!changed) changed = operation;
    std::get<ir::View>(changed->operands[i]).use = ir::Use::reads;
  }
  return changed;
}

}  // namespace

Plan drop_false_edges(Plan plan, Calls& calls) {
  const ir::Recording& recording = *plan.recording;
  std::optional<ir::Recording> copy;
  for (Id node = 0; node < recording.nodes.size(); ++node) {
    if (recording.scopes[recording.nodes[node].scope].order != Order::inferred) continue;
    std::optional<ir::Operation> operation = truthful(calls, node);
    if (!operation) continue;
    if (!copy) copy = recording;
    copy->nodes[node].operation = std::make_shared<const ir::Operation>(std::move(*operation));
  }
  if (!copy) return plan;
  std::vector<Schedule> before =
      std::exchange(plan.schedules, order::build(std::move(*copy), {}).schedules);
  std::vector<Schedule> after = plan.schedules;
  const auto are_same = [](Schedule& a, Schedule& b) {
    reduce(a);
    reduce(b);
    return std::ranges::equal(a, b, {}, &Step::after, &Step::after);
  };
  if (!std::ranges::equal(before, after, are_same))
    plan.notes.emplace_back(
        "drop false edges: kernels that only read a buffer, const or not, run side by side");
  return plan;
}

}  // namespace holdfast::detail::optimize
