#include "optimize/optimize.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "core/trace_range.hpp"
#include "ir/alternatives.hpp"
#include "ir/rewrite.hpp"
#include "optimize/calls.hpp"
#include "optimize/passes.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::optimize {

namespace {

ir::TrueEdges edges_of(const Plan& plan) {
  const auto nodes = gsl::narrow<Id>(plan.recording->nodes.size());
  ir::TrueEdges edges{std::vector<std::vector<Id>>(nodes), nodes};
  for (const Schedule& steps : plan.schedules) {
    std::vector<Id> items;
    for (const Step& step : steps) {
      items.push_back(step.members.empty() ? gsl::narrow<Id>(edges.after.size()) : step.members[0]);
      if (step.members.empty()) edges.after.emplace_back();
      for (const Id earlier : step.after) edges.after[items.back()].push_back(items[earlier]);
    }
  }
  return edges;
}

/// The passes that leave each buffer where it is.
Plan with_kernels_rewritten(Plan plan, Calls& calls, const Goal& goal) {
  const bool full = goal.level == Level::full;
  const bool rewrites = full && !goal.checks_bounds;
  std::vector<Schedule> plain = rewrites ? plan.schedules : std::vector<Schedule>();
  if (rewrites && goal.fuses_kernels) {
    auto edges = std::make_shared<const ir::TrueEdges>(edges_of(plan));
    plan = tile_stencils(tile_pivots(std::move(plan), calls, goal), calls, goal);
    plan = explain_untiled(fuse_kernels(std::move(plan), calls), calls);
    if (std::ranges::any_of(plan.schedules | std::views::join, ir::rewrite_in))
      plan.true_edges = std::move(edges);
  }
  if (full) plan = gather_transfers(std::move(plan));
  if (full) plan = join_host_nodes(std::move(plan));
  if (goal.poll_host_nodes) plan = poll_host_steps(std::move(plan));
  if (rewrites) plan = overlap_kernels(std::move(plan), calls, goal.capacity);
  if (rewrites) plan = propose_alternatives(std::move(plan), std::move(plain), calls, goal);
  calls.save_findings();
  return plan;
}

}  // namespace

bool checks_all_bounds(Where where) {
  const std::string_view value = core::setting("HOLDFAST_CHECK_BOUNDS");
  if (!value.empty() && value != "0" && value != "1")
    core::fail(where, "HOLDFAST_CHECK_BOUNDS is ", core::in_quotes(value), "; it must be 1 or 0");
  return value == "1";
}

Plan optimize(Plan plan, const Goal& goal) {
  const core::TraceRange range("optimize");
  const bool full = goal.level == Level::full;
  Calls calls(*plan.recording, goal.gpu);
  if (full) plan = drop_false_edges(std::move(plan), calls);
  if (goal.level != Level::none) plan = reduce_edges(std::move(plan));
  if (full) plan = fuse_elementwise(std::move(plan), goal.gpu);
  plan = generate_kernels(std::move(plan), goal.gpu, full);
  // Before kernels are fused, so that an exec needs no more memory for that, and can part them
  // again.
  if (full) plan = share_scratch(std::move(plan), goal.gpu);
  if (full) calls.follow(plan);
  return with_kernels_rewritten(lay_out(std::move(plan)), calls, goal);
}

Plan optimize_again(Plan plan, const Goal& goal, const ir::State& state) {
  const core::TraceRange range("optimize");
  auto recording = std::make_shared<ir::Recording>(*plan.recording);
  recording->initial_values = state.params;
  plan = {recording, plan.alternatives->plain, std::move(plan.homes), std::move(plan.layout)};
  Calls calls(*recording, goal.gpu);
  const auto is_off = [&](Id node) { return !is_enabled(*recording, state, node); };
  for (Schedule& steps : plan.schedules) {
    for (Step& step : steps) {
      if (std::ranges::none_of(step.members, is_off)) continue;
      if (!std::ranges::all_of(step.members, is_off) ||
          recording->operation(step.members[0]).is_conditional()) {
        calls.leave_alone(step.members[0]);
        continue;
      }
      std::ranges::copy(step.members, std::back_inserter(plan.absent));
      step = {.form = Step::Join{}, .after = std::move(step.after)};
    }
    order::splice_joins(steps);
    reduce(steps);
  }
  calls.follow(plan);
  return with_kernels_rewritten(std::move(plan), calls, goal);
}

}  // namespace holdfast::detail::optimize
