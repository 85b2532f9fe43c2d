#include "optimize/fuse/launches.hpp"

#include <algorithm>
#include <set>

#include "optimize/groups.hpp"

namespace holdfast::detail::optimize {
namespace {

using ir::Id;

constexpr int most_failures = 6;
constexpr std::size_t most_ancestors = 32;

class LaunchFinder {
 public:
  LaunchFinder(Calls& calls, Refusals& refusals, const ir::Schedule& steps)
      : calls_(calls),
        refusals_(refusals),
        steps_(steps),
        groups_(steps),
        growing_(steps.size()),
        successors_(steps.size()) {
    for (Id i = 0; i < steps.size(); ++i) {
      for (const Id earlier : steps[i].after) successors_[earlier].push_back(i);
    }
  }

  std::vector<SharedLaunch> run() && {
    groups_.grow([&](Id step) { return grow(step); });
    put_side_by_side();
    std::vector<SharedLaunch> launches;
    for (Growing& one : growing_) {
      if (!one.groups.empty()) launches.push_back(std::move(one));
    }
    return launches;
  }

 private:
  /// At its leader. It has no group if that step is never fused.
  struct Growing : SharedLaunch {
    std::vector<Id> after{};      // steps outside it
    std::vector<Id> ancestors{};  // some of the latest groups that must end before it starts
    std::size_t delay = 0;        // that it adds for the steps outside it
  };

  /// That it takes in the threads of another group.
  std::size_t time_in_series(const FusionGroup& group) {
    return group.time_if_light().value_or(group.time(calls_) + analysis::trip_to_memory);
  }

  /// The edges from a group to the steps that wait for `step` too.
  std::size_t edges_past(Id group, Id step) {
    constexpr std::size_t most_looked_at = 64;
    std::size_t count = 0;
    for (const Id later : successors_[step]) {
      if (steps_[later].after.size() <= most_looked_at)
        count += groups_.edges_between(group, later);
    }
    return count;
  }

  std::vector<Id> ancestors_of(Id step) {
    std::vector<Id> all = steps_[step].after;
    if (all.size() > most_ancestors) return {};
    for (const Id earlier : steps_[step].after)
      std::ranges::copy(growing_[groups_.leader(earlier)].ancestors, std::back_inserter(all));
    all = groups_.leaders_of(std::move(all));
    all.erase(all.begin(),
              all.end() - static_cast<std::ptrdiff_t>(std::min(all.size(), most_ancestors)));
    return all;
  }

  bool grow(Id step) {
    Call* const call = calls_.of(steps_[step]);
    if (call == nullptr) return false;
    const Id node = steps_[step].members[0];
    const std::vector<Id>& after = steps_[step].after;
    const std::optional<Refusal> refusal =
        call->problem.empty() ? join(step, *call) : Refusal{call->problem, node};
    if (refusal && !after.empty() && !steps_[after.back()].members.empty())
      refusals_.add(steps_[after.back()].members.back(), node, *refusal);
    if (!call->problem.empty()) return false;
    if (refusal) {
      growing_[step] = {{{FusionGroup()}}, after, ancestors_of(step)};
      growing_[step].groups[0].add(calls_, node, *call);
    }
    growing_[step].steps.push_back(step);
    return true;
  }

  /// Whether `main` would wait for nothing more than it does, with the other in it.
  bool can_bring_along(const Growing& main, const Growing& other) {
    const std::vector<Id> needed = groups_.leaders_of(other.after);
    return needed == groups_.leaders_of(main.after) ||
           (other.groups[0].time_if_light() && std::ranges::includes(main.ancestors, needed));
  }

  /// What the groups together would add for the steps outside them, with `step` at their end.
  /// Nothing if that is too much. The longest comes first.
  std::optional<std::size_t> delay_with(std::span<const Id> earlier, Id step, Call& call) {
    const Growing& main = growing_[earlier[0]];
    const std::optional<std::size_t> light =
        main.groups[0].time_added(calls_, steps_[step].members[0], call);
    std::size_t in_series = 0, edges_out = 0;
    bool are_light = light.has_value();
    for (const Id group : earlier) {
      const std::size_t own_edges = groups_.edges_out(group) - groups_.edges_between(group, step);
      edges_out += own_edges;
      if (group == earlier[0]) continue;
      in_series += time_in_series(growing_[group].groups[0]);
      if (in_series > cost::most_in_series || !can_bring_along(main, growing_[group]))
        return std::nullopt;
      // What waits for it would wait for all of the first too.
      are_light = are_light && growing_[group].groups[0].time_if_light() &&
                  (own_edges == 0 || time_in_series(main.groups[0]) <= cost::most_in_series);
    }
    if (edges_out == 0) return 0;
    const bool delays = edges_out > edges_past(earlier[0], step);
    const std::size_t delay =
        main.delay + (delays ? in_series + light.value_or(calls_.time_of(call)) : 0);
    return delay <= cost::most_delay && (earlier.size() == 1 || are_light) ? std::optional(delay)
                                                                           : std::nullopt;
  }

  /// A step joins all the groups that it waits for, or none.
  std::optional<Refusal> join(Id step, Call& call) {
    std::vector<Id> earlier = groups_.leaders_of(steps_[step].after);
    if (earlier.empty()) return Refusal{};
    if (!std::ranges::all_of(earlier, [&](Id one) { return groups_.is_open(one); })) {
      const Call* const before = calls_.of(steps_[steps_[step].after.back()]);
      if (before != nullptr && !before->problem.empty())
        return Refusal{before->problem, steps_[steps_[step].after.back()].members[0]};
      return Refusal{"other nodes come between them, or wait for the first"};
    }
    if (earlier.size() > 1) {
      // Of light groups, the one that starts last can take the others in.
      std::ranges::stable_sort(earlier, std::greater{}, [&](Id one) {
        const Growing& own = growing_[one];
        const bool is_light = own.groups[0].time_if_light().has_value();
        return std::tuple(!is_light,
                          is_light && !own.ancestors.empty() ? own.ancestors.back() + 1 : 0,
                          own.groups[0].time(calls_));
      });
    }
    const std::optional<std::size_t> delay = delay_with(earlier, step, call);
    if (!delay) return Refusal{"other nodes would have to wait longer"};

    // A pair that keeps failing with new arguments, thread by thread, would use up the analysis's
    // time.
    Growing& main = growing_[earlier[0]];
    auto& [failures, last_refusal] =
        failures_[{main.groups[0].parts().back().call->callee, call.callee}];
    if (failures >= most_failures) return last_refusal;
    FusionGroup copy = earlier.size() > 1 ? main.groups[0] : FusionGroup();
    FusionGroup& group = earlier.size() > 1 ? copy : main.groups[0];
    for (const Id other : std::span(earlier).subspan(1)) {
      for (const FusionGroup::Part& part : growing_[other].groups[0].parts()) {
        if (const auto refusal = group.add(calls_, part.node, *part.call)) return refusal;
      }
    }
    const Id node = steps_[step].members[0];
    if (cost::fills_the_gpu(std::max(group.threads(), call.grid.threads())) &&
        !group.shares_memory(calls_, node, call))
      return Refusal{"they fill the GPU, and share no memory"};
    const std::size_t slow_before = calls_.slow_answers();
    if (const auto refusal = group.add(calls_, node, call)) {
      if (calls_.slow_answers() != slow_before) ++failures;
      return last_refusal = *refusal;
    }
    failures = 0;
    if (earlier.size() > 1) main.groups[0] = std::move(copy);
    main.delay = *delay;
    growing_[step] = std::exchange(main, {});
    for (const Id other : earlier) take_in(step, other);
    return std::nullopt;
  }

  void take_in(Id into, Id other) {
    std::ranges::copy(std::exchange(growing_[other], {}).steps,
                      std::back_inserter(growing_[into].steps));
    groups_.take_in(into, other);
  }

  /// Groups that wait for the same steps have no path between them.
  void put_side_by_side() {
    std::vector<std::vector<Id>> waiting(steps_.size());
    for (Id i = 0; i < steps_.size(); ++i) {
      for (const Id earlier : groups_.leaders_of(steps_[i].after)) {
        if (earlier != groups_.leader(i)) waiting[earlier].push_back(groups_.leader(i));
      }
    }

    // A long group may share a launch only with those that hold up the same steps.
    using Place = std::pair<std::vector<Id>, std::vector<Id>>;
    const auto place_of = [&](Id i) {
      return Place{groups_.leaders_of(growing_[i].after), groups_.leaders_of(waiting[i])};
    };
    const auto is_long = [&](Id i) {
      return growing_[i].groups[0].time(calls_) > 2 * cost::most_delay;
    };
    std::set<Place> of_long_groups;
    for (Id i = 0; i < steps_.size(); ++i) {
      if (!growing_[i].groups.empty() && is_long(i)) of_long_groups.insert(place_of(i));
    }

    std::map<Place, Id> hosts;
    for (Id i = 0; i < steps_.size(); ++i) {
      if (growing_[i].groups.empty()) continue;
      Place place = place_of(i);
      if (!is_long(i) && !of_long_groups.contains(place)) place.second = {ir::none};
      const auto [host, fresh] = hosts.try_emplace(std::move(place), i);
      if (!fresh && can_share(growing_[host->second].groups, growing_[i].groups[0])) {
        growing_[host->second].groups.push_back(std::move(growing_[i].groups[0]));
        take_in(host->second, i);
      } else {
        host->second = i;
      }
    }
  }

  bool can_share(const std::vector<FusionGroup>& groups, const FusionGroup& added) {
    const auto priority = [&](const FusionGroup& group) {
      return calls_.recording().nodes[group.parts()[0].node].priority;
    };
    if (priority(added) != priority(groups[0]) ||
        cost::fills_the_gpu(std::max(added.threads(), groups[0].threads())))
      return false;
    FusionGroup::Load load = added.load();
    std::uint64_t threads = added.threads();
    for (const FusionGroup& group : groups) {
      load = load + group.load();
      threads += group.threads();
      if ((group.block() != 0 && !added.suits(group.block())) ||
          (added.block() != 0 && !group.suits(added.block())))
        return false;
    }
    const auto can_pin = [&](const FusionGroup& group) {
      return calls_.pinned(*group.parts()[0].call->callee) != nullptr;
    };
    return load.fits() && threads <= cost::most_threads_side_by_side && can_pin(groups[0]) &&
           can_pin(added);
  }

  Calls& calls_;
  Refusals& refusals_;
  const ir::Schedule& steps_;
  Groups groups_;
  std::vector<Growing> growing_;
  std::vector<std::vector<Id>> successors_;
  std::map<std::pair<const Callee*, const Callee*>, std::pair<int, Refusal>> failures_;
};

}  // namespace

std::vector<SharedLaunch> find_launches(Calls& calls, Refusals& refusals,
                                        const ir::Schedule& steps) {
  return LaunchFinder(calls, refusals, steps).run();
}

}  // namespace holdfast::detail::optimize
