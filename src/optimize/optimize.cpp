#include "optimize/optimize.hpp"

#include <cstdlib>

#include "core/trace_range.hpp"
#include "optimize/calls.hpp"
#include "optimize/passes.hpp"

namespace holdfast::detail::optimize {

bool checks_all_bounds(Where where) {
  const char* const setting = std::getenv("HOLDFAST_CHECK_BOUNDS");
  const std::string_view value = setting != nullptr ? setting : "";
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
  if (rewrites && goal.fuses_kernels) plan = tile_stencils(std::move(plan), calls, goal);
  if (rewrites && goal.fuses_kernels) plan = fuse_kernels(std::move(plan), calls);
  if (full) plan = gather_transfers(std::move(plan));
  if (full) plan = join_host_nodes(std::move(plan));
  if (goal.poll_host_nodes) plan = poll_host_steps(std::move(plan));
  if (rewrites) plan = overlap_kernels(std::move(plan), calls, goal.capacity);
  calls.save_findings();
  return lay_out(std::move(plan));
}

}  // namespace holdfast::detail::optimize
