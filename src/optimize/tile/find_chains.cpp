#include "optimize/tile/find_chains.hpp"

#include <algorithm>
#include <ranges>

#include "optimize/groups.hpp"
#include "optimize/tile/halos.hpp"
#include "optimize/tile/runs.hpp"

namespace holdfast::detail::optimize {
namespace {

/// Whether it loads a cell at which it stores nothing. A loop over several cells is no stencil.
bool leaves_its_cell(const StencilStep& stencil, const StencilStep::Use& use) {
  std::set<std::int64_t> own{0};
  for (const StencilStep::Uses& uses : stencil.uses | std::views::values) {
    if (!stencil.layers.empty() || stencil.tail != nullptr) break;
    for (const StencilStep::Use& other : uses.of_layers) {
      for (const StencilStep::Use::Store& store : other.stores) own.insert(store.distance);
    }
  }
  return std::ranges::any_of(use.distances, [&](const auto& access) {
    return !std::ranges::includes(own, access.second | std::views::keys);
  });
}

}  // namespace

std::size_t FoundChain::parts_that_reach() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(chain.parts(), [](const StencilChain::Part& part) {
        bool reaches = false;
        for_each_use(part, [&](std::size_t, const StencilStep::Use& use) {
          reaches = reaches || leaves_its_cell(*part.step, use);
        });
        return reaches;
      }));
}

StencilSteps& ChainFinder::stencil_steps(Call& call) {
  const auto [entry, fresh] = stencil_steps_.try_emplace(&call);
  if (fresh) entry->second = stencil_steps_of(calls_, call);
  return entry->second;
}

std::string_view ChainFinder::why_no_stencil(Call* call) {
  if (call == nullptr || call->is_assignment) return "it is no kernel";
  if (!call->is_understood()) return call->problem;

  const auto [entry, fresh] = reasons_.try_emplace(call);
  if (!fresh) return entry->second;
  return entry->second = calls_.remembered("why no stencil ", *call, [&] {
    StencilSteps own =
        stencil_steps_of(calls_, *call);  // so that a cached answer leaves all as this one does
    std::string_view why = own.problem;
    for (StencilStep& stencil : own.all) {
      for (std::size_t i = 0; i < call->arguments.size(); ++i) {
        if (stencil.touches(i)) stencil.uses_of(calls_, i, stencil.likely_layers(i));
      }
      const auto leaves = [&](const StencilStep::Use& use) {
        return leaves_its_cell(stencil, use);
      };
      for (const StencilStep::Uses& uses : stencil.uses | std::views::values) {
        if (std::ranges::any_of(uses.of_layers, leaves)) return std::string();
        if (why.empty()) why = uses.problem;
      }
    }
    return std::string(why.empty() ? "it reads no neighbour of the element that it stores" : why);
  });
}

std::string_view ChainFinder::why_it_starts_none(const ir::Step& step) {
  Call* const call = calls_.of(step);
  const std::string_view why = why_no_stencil(call);
  return !why.empty() && call != nullptr && has_telling_params(calls_, step.members[0])
             ? why_no_stencil(calls_.of(step, Calls::Params::as_at_first))
             : why;
}

std::optional<Refusal> ChainFinder::add(FoundChain& found, const ir::Schedule& steps, ir::Id step) {
  std::optional<Refusal> refusal = Refusal{};
  for (const Calls::Params params : {Calls::Params::unknown, Calls::Params::as_at_first}) {
    Call* const call = calls_.of(steps[step], params);
    if (call == nullptr) break;
    // Arguments that are only read may become fields later, and must then be known.
    const bool may_do_better =
        params == Calls::Params::unknown && has_telling_params(calls_, steps[step].members[0]);
    if (call->fit == Call::Fit::at_most ||
        (may_do_better && !reads_a_neighbour(call) &&
         reads_a_neighbour(calls_.of(steps[step], Calls::Params::as_at_first))))
      continue;
    refusal = found.chain.add(calls_, steps[step].members[0], stencil_steps(*call));
    if (!refusal) {
      found.steps.push_back(step);
      found.params.push_back(params);
    }
    if (!refusal || !may_do_better) break;
  }
  return refusal;
}

std::vector<FoundChain> ChainFinder::chains_in(const ir::Schedule& steps) {
  std::vector<FoundChain> chains;
  std::vector<std::size_t> numbers(steps.size());  // of each leader's chain
  Groups groups(steps);
  groups.grow([&](ir::Id step) {
    ir::Id chosen = ir::none;
    for (const ir::Id earlier : steps[step].after) {
      const ir::Id group = groups.leader(earlier);
      if (groups.is_open(group) && (chosen == ir::none || chains[numbers[group]].steps.size() >=
                                                              chains[numbers[chosen]].steps.size()))
        chosen = group;
    }
    if (chosen != ir::none) {
      FoundChain& found = chains[numbers[step] = numbers[chosen]];
      const std::optional<Refusal> refusal = add(found, steps, step);
      if (!refusal) {
        groups.take_in(step, chosen);
        return true;
      }
      if (!refusal->why.empty() && (found.parts_that_reach() > 0 || can_start(steps[step])))
        refusals.add(steps[found.steps.back()].members[0], steps[step].members[0], *refusal);
    }
    FoundChain fresh;
    if (!can_start(steps[step])) return false;
    if (const std::optional<Refusal> refusal = add(fresh, steps, step)) {
      if (chosen == ir::none && !refusal->why.empty() && !steps[step].after.empty() &&
          !steps[steps[step].after[0]].members.empty())
        refusals.add(steps[steps[step].after[0]].members[0], steps[step].members[0], *refusal);
      return false;
    }
    numbers[step] = chains.size();
    chains.push_back(std::move(fresh));
    return true;
  });
  return chains;
}

std::optional<FoundChain> ChainFinder::whole(const ir::Schedule& steps) {
  if (std::ranges::none_of(steps, [&](const ir::Step& step) { return can_start(step); }))
    return std::nullopt;
  FoundChain found;
  for (ir::Id i = 0; i < steps.size(); ++i) {
    if (!steps[i].members.empty() && add(found, steps, i)) return std::nullopt;
  }
  return found;
}

}  // namespace holdfast::detail::optimize
