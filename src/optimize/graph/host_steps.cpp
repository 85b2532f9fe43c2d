// A host node costs a round trip between the GPU and a driver thread. These passes make fewer
// trips, and cheaper ones.
#include <numeric>

#include "optimize/passes.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::optimize {
namespace {

bool calls_host(const Plan& plan, const Step& step) {
  return !step.members.empty() && plan.recording->operation(step.members[0]).means<ir::Callback>();
}

}  // namespace

Plan join_host_nodes(Plan plan) {
  Schedule& steps = plan.schedules[0];  // bodies have no host nodes
  const std::vector<Id> successors = order::count_successors(steps);
  std::vector<Id> leaders(steps.size());
  std::iota(leaders.begin(), leaders.end(), Id{0});
  std::size_t joined = 0;
  for (Id i = 0; i < steps.size(); ++i) {
    if (steps[i].after.size() != 1 || !calls_host(plan, steps[i])) continue;
    // Joined to a step that others wait for, a slow closure would hold those back.
    const Id earlier = steps[i].after[0];
    if (successors[earlier] != 1 || !calls_host(plan, steps[earlier])) continue;
    leaders[i] = leaders[earlier];
    steps[leaders[i]].form = Step::Callbacks{.polled = false};
    ++joined;
  }
  if (joined == 0) return plan;
  order::merge_steps(steps, leaders);
  plan.notes.push_back(core::cat("join host nodes: saved ", core::counted(joined, "callback")));
  return plan;
}

Plan poll_host_steps(Plan plan) {
  std::size_t polled = 0;
  for (Step& step : plan.schedules[0]) {
    if (!calls_host(plan, step)) continue;
    step.form = Step::Callbacks{.polled = true};
    ++polled;
  }
  plan.notes.push_back(
      core::cat("poll: ", core::counted(polled, "host step"), " through a mailbox"));
  return plan;
}

}  // namespace holdfast::detail::optimize
