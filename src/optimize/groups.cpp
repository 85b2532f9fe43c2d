#include "optimize/groups.hpp"

#include <algorithm>
#include <numeric>

#include "order/schedule.hpp"

namespace holdfast::detail::optimize {

Groups::Groups(const ir::Schedule& steps)
    : steps_(steps),
      leaders_(steps.size()),
      edges_out_(order::count_successors(steps)),
      are_open_(steps.size()) {
  std::iota(leaders_.begin(), leaders_.end(), ir::Id{0});
}

void Groups::take_in(ir::Id step, ir::Id group) {
  edges_out_[step] += edges_out_[group] - static_cast<ir::Id>(edges_between(group, step));
  leaders_[group] = step;
}

ir::Id Groups::leader(ir::Id step) {
  while (leaders_[step] != step) step = leaders_[step] = leaders_[leaders_[step]];
  return step;
}

std::vector<ir::Id> Groups::leaders_of(std::vector<ir::Id> steps) {
  for (ir::Id& step : steps) step = leader(step);
  std::ranges::sort(steps);
  steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
  return steps;
}

std::size_t Groups::edges_between(ir::Id group, ir::Id step) {
  return static_cast<std::size_t>(
      std::ranges::count_if(steps_[step].after, [&](ir::Id one) { return leader(one) == group; }));
}

}  // namespace holdfast::detail::optimize
