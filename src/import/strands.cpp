#include "import/strands.hpp"

#include <gsl/narrow>

#include "optimize/passes.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::import {

std::vector<Strand> strands_of(const RawGraph& raw) {
  ir::Schedule steps;
  for (const RawNode& node : raw.nodes)
    steps.push_back({.members = {gsl::narrow<Id>(steps.size())}, .after = node.after});
  order::sort_steps(steps);
  optimize::reduce(steps);
  const std::vector<Id> successors = order::count_successors(steps);
  std::vector<Strand> strands;
  std::vector<Id> homes;  // of each step
  for (const ir::Step& step : steps) {
    const bool goes_on = step.after.size() == 1 && successors[step.after[0]] == 1;
    homes.push_back(goes_on ? homes[step.after[0]] : gsl::narrow<Id>(strands.size()));
    if (!goes_on) {
      strands.emplace_back();
      for (const Id earlier : step.after) strands.back().after.push_back(homes[earlier]);
    }
    strands[homes.back()].nodes.push_back(step.members[0]);
  }
  return strands;
}

}  // namespace holdfast::detail::import
