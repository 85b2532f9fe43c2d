#include "optimize/find_runs.hpp"

#include <algorithm>

#include "optimize/halos.hpp"

namespace holdfast::detail::optimize {
namespace {

/// Whether it loads a cell at which it stores nothing. A loop over several cells is no stencil.
bool leaves_its_cell(const Role& role, const Role::Use& use) {
  std::set<std::int64_t> own{0};
  for (const auto& [argument, other] : role.uses) {
    for (const Role::Use::Store& store : other.stores) own.insert(store.distance);
  }
  return std::ranges::any_of(use.distances, [&](const auto& access) {
    return !std::ranges::includes(own, access.second);
  });
}

}  // namespace

std::size_t FoundRun::parts_that_reach() const {
  return static_cast<std::size_t>(std::ranges::count_if(run.parts(), [](const Run::Part& part) {
    bool reaches = false;
    for_each_use(part, [&](std::size_t, const Role::Use& use) {
      reaches = reaches || leaves_its_cell(*part.role, use);
    });
    return reaches;
  }));
}

Roles& RunFinder::roles(Call& call) {
  const auto [entry, fresh] = roles_.try_emplace(&call);
  if (fresh) entry->second = roles_of(calls_, call);
  return entry->second;
}

bool RunFinder::has_telling_params(const ir::Step& step) const {
  return std::ranges::any_of(calls_.operands(step.members[0]), [&](const ir::Operand& operand) {
    return std::holds_alternative<ir::ParamUse>(operand) &&
           calls_.recording().type_of(operand).kind != Kind::floating;
  });
}

bool RunFinder::reads_a_neighbour(Call* call) {
  if (call == nullptr || !call->is_understood() || !call->listing().may_be_reshaped ||
      call->is_assignment)
    return false;
  const auto [entry, fresh] = reads_a_neighbour_.try_emplace(call);
  if (!fresh) return entry->second;
  const std::string& answer = calls_.remembered("reads a neighbour ", *call, [&] {
    Roles own = roles_of(calls_, *call);  // so that a cached answer leaves all as this one does
    for (Role& role : own.all) {
      for (std::size_t i = 0; i < call->arguments.size(); ++i) {
        if (role.touches(i)) role.use_of(calls_, i);
      }
      for (const auto& [argument, use] : role.uses) {
        if (leaves_its_cell(role, use)) return "y";
      }
    }
    return "n";
  });
  return entry->second = answer == "y";
}

bool RunFinder::can_start(const ir::Step& step) {
  Call* const call = calls_.of(step);
  return reads_a_neighbour(call) ||
         (call != nullptr && has_telling_params(step) &&
          reads_a_neighbour(calls_.of(step, Calls::Params::as_at_first)));
}

std::optional<Refusal> RunFinder::add(FoundRun& found, const ir::Schedule& steps, ir::Id step) {
  std::optional<Refusal> refusal = Refusal{};
  for (const Calls::Params params : {Calls::Params::unknown, Calls::Params::as_at_first}) {
    Call* const call = calls_.of(steps[step], params);
    if (call == nullptr) break;
    // Arguments that are only read may become fields later, and must then be known.
    const bool may_do_better = params == Calls::Params::unknown && has_telling_params(steps[step]);
    if (call->fit == Call::Fit::at_most ||
        (may_do_better && !reads_a_neighbour(call) &&
         reads_a_neighbour(calls_.of(steps[step], Calls::Params::as_at_first))))
      continue;
    refusal = found.run.add(calls_, steps[step].members[0], roles(*call));
    if (!refusal) {
      found.steps.push_back(step);
      found.params.push_back(params);
    }
    if (!refusal || !may_do_better) break;
  }
  return refusal;
}

std::vector<FoundRun> RunFinder::runs_in(const ir::Schedule& steps) {
  std::vector<FoundRun> runs;
  std::vector<bool> are_open;  // until a step outside waits for one
  std::vector<ir::Id> run_of(steps.size(), ir::none);
  for (ir::Id i = 0; i < steps.size(); ++i) {
    ir::Id chosen = ir::none;
    for (const ir::Id earlier : steps[i].after) {
      const ir::Id run = run_of[earlier];
      if (run != ir::none && are_open[run] &&
          (chosen == ir::none || runs[run].steps.size() >= runs[chosen].steps.size()))
        chosen = run;
    }
    if (chosen != ir::none) {
      const std::optional<Refusal> refusal = add(runs[chosen], steps, i);
      if (!refusal) run_of[i] = chosen;
      if (refusal && !refusal->why.empty() &&
          (runs[chosen].parts_that_reach() > 0 || can_start(steps[i])))
        refusals.add(steps[runs[chosen].steps.back()].members[0], steps[i].members[0], *refusal);
    }
    if (FoundRun fresh; run_of[i] == ir::none && can_start(steps[i]) && !add(fresh, steps, i)) {
      run_of[i] = static_cast<ir::Id>(runs.size());
      runs.push_back(std::move(fresh));
      are_open.push_back(true);
    }
    for (const ir::Id earlier : steps[i].after) {
      if (run_of[earlier] != ir::none && run_of[earlier] != run_of[i])
        are_open[run_of[earlier]] = false;
    }
  }
  return runs;
}

std::optional<FoundRun> RunFinder::whole(const ir::Schedule& steps) {
  if (std::ranges::none_of(steps, [&](const ir::Step& step) { return can_start(step); }))
    return std::nullopt;
  FoundRun found;
  for (ir::Id i = 0; i < steps.size(); ++i) {
    if (!steps[i].members.empty() && add(found, steps, i)) return std::nullopt;
  }
  return found;
}

}  // namespace holdfast::detail::optimize
