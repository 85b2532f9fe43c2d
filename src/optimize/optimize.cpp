#include "optimize/optimize.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "core/trace_range.hpp"
#include "optimize/calls.hpp"
#include "optimize/passes.hpp"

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
  const bool rewrites = full && !goal.checks_bounds;
  if (rewrites && goal.fuses_kernels) {
    auto edges = std::make_shared<const ir::TrueEdges>(edges_of(plan));
    plan = tile_stencils(std::move(plan), calls, goal);
    plan = explain_untiled(fuse_kernels(std::move(plan), calls), calls);
    if (std::ranges::any_of(plan.schedules | std::views::join, [](const Step& step) {
          return step.is<Step::Fused>() || step.is<Step::Tiled>();
        }))
      plan.true_edges = std::move(edges);
  }
  if (full) plan = gather_transfers(std::move(plan));
  if (full) plan = join_host_nodes(std::move(plan));
  if (goal.poll_host_nodes) plan = poll_host_steps(std::move(plan));
  if (rewrites) plan = overlap_kernels(std::move(plan), calls, goal.capacity);
  calls.save_findings();
  return lay_out(std::move(plan));
}

}  // namespace holdfast::detail::optimize
