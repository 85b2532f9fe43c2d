#include "exec/built_graph.hpp"

#include <gsl/narrow>

#include "check/check.hpp"
#include "check/effects.hpp"
#include "ir/names.hpp"
#include "order/build.hpp"
#include "order/loops.hpp"
#include "record/subgraph.hpp"

namespace holdfast::detail::exec {

IndexedPlan::IndexedPlan(ir::Plan optimized)
    : plan(std::move(optimized)),
      usage(ir::usage_of_buffers(recording())),
      nodes_of_buffer(recording().buffers.size()),
      nodes_of_param(recording().params.size()),
      step_of_node(recording().nodes.size(), ir::none),
      tiled_loop_of_scope(plan.schedules.size(), ir::none),
      loops_with_flags(order::loops_with_flags(recording())) {
  for (Id node = 0; node < recording().nodes.size(); ++node) {
    const auto add_to = [&](std::vector<Id>& nodes) {
      if (nodes.empty() || nodes.back() != node) nodes.push_back(node);
    };
    if (recording().operation(node).traits().work == ir::Work::calls_host)
      host_nodes.push_back(node);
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

BuiltGraph::BuiltGraph(ir::Recording recording, code::Architecture gpu, Where where,
                       std::shared_ptr<compile::Carried> carried)
    : gpu_(gpu), where_(where), carried_(std::move(carried)) {
  if (recording.deferred.empty()) {
    written_ = ordered(std::move(recording));
  } else {
    outline_.emplace(std::move(recording)).names = ir::make_name_index();
  }
}

ir::Plan BuiltGraph::ordered(ir::Recording recording) const {
  return order::build(check::with_effects(record::with_all_subgraphs(std::move(recording)), gpu_),
                      where_);
}

const ir::Plan& BuiltGraph::written() const {
  const std::lock_guard lock(ordering_);
  if (!written_) written_ = ordered(*outline_);
  return *written_;
}

std::shared_ptr<const check::Refusals> BuiltGraph::refusals(code::Architecture gpu) const {
  const std::lock_guard lock(proving_);
  auto& known = refusals_[gpu];
  if (!known)
    known =
        std::make_shared<const check::Refusals>(check::find_refusals(*written().recording, gpu));
  return known;
}

std::shared_ptr<const IndexedPlan> BuiltGraph::optimized(const optimize::Goal& goal) const {
  const std::lock_guard lock(mutex_);
  auto& indexed = optimized_[goal];
  if (indexed) return indexed;
  ir::Plan plan = optimize::optimize(written(), goal);
  if (goal.checks_bounds) plan = check::with_guards(std::move(plan), goal.gpu);
  return indexed = std::make_shared<const IndexedPlan>(std::move(plan));
}

}  // namespace holdfast::detail::exec
