#include <algorithm>

#include "optimize/passes.hpp"
#include "order/reachability.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::optimize {
namespace {

void remove_implied_edges(Schedule& steps) {
  std::size_t doubtful = 0;
  for (const Step& step : steps) doubtful += step.after.size() > 1 ? step.after.size() : 0;
  if (doubtful == 0) return;
  // A small graph is reduced exactly; a huge one gets a bounded effort for each edge.
  const std::size_t budget = std::max<std::size_t>(64, (std::size_t{1} << 24U) / doubtful);
  order::Reachability order(steps);
  std::vector<Id> kept;
  for (Id i = 0; i < steps.size(); ++i) {
    if (steps[i].after.size() < 2) continue;
    kept.clear();
    for (const Id earlier : steps[i].after) {
      if (!order.is_implied(earlier, i, budget)) kept.push_back(earlier);
    }
    steps[i].after = kept;
  }
}

}  // namespace

void reduce(Schedule& steps) {
  remove_implied_edges(steps);
  // A join that has lost edges may now be worth replacing, and its replacements may be implied.
  const std::size_t with_joins = steps.size();
  order::splice_joins(steps);
  if (steps.size() != with_joins) remove_implied_edges(steps);
}

Plan reduce_edges(Plan plan) {
  const std::size_t before = order::count_edges(plan.schedules);
  std::ranges::for_each(plan.schedules, reduce);
  const std::size_t after = order::count_edges(plan.schedules);
  plan.notes.push_back(after >= before ? "reduce edges: none is implied by others"
                                       : core::cat("reduce edges: removed ", before - after, " of ",
                                                   before, ", which others imply"));
  return plan;
}

}  // namespace holdfast::detail::optimize
