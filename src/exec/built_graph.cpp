#include "exec/built_graph.hpp"

#include <gsl/narrow>

#include "check/check.hpp"

namespace holdfast::detail::exec {

IndexedPlan::IndexedPlan(ir::Plan optimized)
    : plan(std::move(optimized)),
      usage(ir::usage_of_buffers(recording())),
      nodes_of_buffer(recording().buffers.size()),
      nodes_of_param(recording().params.size()),
      step_of_node(recording().nodes.size(), ir::none),
      tiled_loop_of_scope(plan.schedules.size(), ir::none) {
  for (Id node = 0; node < recording().nodes.size(); ++node) {
    const auto add_to = [&](std::vector<Id>& nodes) {
      if (nodes.empty() || nodes.back() != node) nodes.push_back(node);
    };
    const auto& operands = recording().operation(node).operands;
    ir::for_each<ir::View>(operands,
                           [&](const ir::View& view) { add_to(nodes_of_buffer[view.buffer]); });
    for (const ir::View& view : recording().nodes[node].declared) {
      if (plan.guards && plan.guards->contains(node)) add_to(nodes_of_buffer[view.buffer]);
    }
    ir::for_each<ir::ParamUse>(operands,
                               [&](ir::ParamUse use) { add_to(nodes_of_param[use.param]); });
  }
  for (Id scope = 0; scope < plan.schedules.size(); ++scope) {
    for (Id step = 0; step < plan.schedules[scope].size(); ++step) {
      const ir::Step& own = plan.schedules[scope][step];
      for (const Id node : own.members) {
        step_of_node[node] = gsl::narrow<Id>(steps.size());
        if (!own.is<ir::Step::Tiled>()) continue;
        for (const ir::Body& body : recording().operation(node).bodies)
          tiled_loop_of_scope[body.scope] = step_of_node[node];
      }
      steps.push_back({scope, step});
    }
  }
}

std::shared_ptr<const IndexedPlan> BuiltGraph::optimized(const optimize::Goal& goal) const {
  const std::lock_guard lock(mutex_);
  auto& indexed = optimized_[goal];
  if (indexed) return indexed;
  ir::Plan plan = optimize::optimize(written_, goal);
  if (goal.checks_bounds) plan = check::with_guards(std::move(plan), goal.gpu);
  return indexed = std::make_shared<const IndexedPlan>(std::move(plan));
}

}  // namespace holdfast::detail::exec
