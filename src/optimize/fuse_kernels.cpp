// Grows lanes along the edges, and then lets lanes that are side by side share a launch.
// docs/fusion.md has the method.
#include <algorithm>
#include <numeric>
#include <set>

#include "compile/target.hpp"
#include "optimize/passes.hpp"
#include "optimize/reshape.hpp"
#include "optimize/welds.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::optimize {
namespace {

// The most that fusing may hold up something else, in the cost of one thread: about one launch.
constexpr std::size_t most_delay = 300;
// The most that independent branches may wait for one another. Side by side they would need one
// more launch, for what joins them.
constexpr std::size_t most_in_series = 2 * most_delay;
constexpr int most_failures = 6;
constexpr std::uint64_t most_threads_side_by_side = 1U << 20U;
// Of all the fused kernels of a graph. The assembler takes about two seconds for so many.
constexpr std::size_t most_operations_assembled = 30'000;

struct LaneGroup {
  std::vector<Lane> lanes{};  // none for a step that is never fused
  std::vector<Id> steps{};    // in the order of the lanes' parts
  std::vector<Id> after{};    // steps outside it
  std::size_t edges_out = 0;
  std::size_t delay = 0;  // that it adds for the steps outside it
  bool is_open = false;
};

class Grouper {
 public:
  Grouper(Calls& calls, Refusals& refusals, const Schedule& steps)
      : calls_(calls),
        refusals_(refusals),
        steps_(steps),
        groups_(steps.size()),
        leaders_(steps.size()),
        successors_(steps.size()) {
    std::iota(leaders_.begin(), leaders_.end(), Id{0});
    for (Id i = 0; i < steps.size(); ++i) {
      for (const Id earlier : steps[i].after) successors_[earlier].push_back(i);
    }
  }

  /// Each group is at its last step.
  std::vector<LaneGroup> run() && {
    for (Id i = 0; i < steps_.size(); ++i) {
      grow(i);
      for (const Id earlier : steps_[i].after) {
        if (leader(earlier) != i) groups_[leader(earlier)].is_open = false;
      }
    }
    put_side_by_side();
    return std::move(groups_);
  }

 private:
  Id leader(Id step) {
    while (leaders_[step] != step) step = leaders_[step] = leaders_[leaders_[step]];
    return step;
  }

  std::vector<Id> leaders_of(std::vector<Id> steps) {
    for (Id& step : steps) step = leader(step);
    std::ranges::sort(steps);
    steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
    return steps;
  }

  std::size_t time_of(const Lane& lane) {
    std::size_t time = 0;
    for (const Lane::Part& part : lane.parts()) time += calls_.time_of(*part.call);
    return time;
  }

  /// The edges from a group to the steps that wait for `step` too.
  std::size_t edges_past(Id group, Id step) {
    constexpr std::size_t most_looked_at = 64;
    std::size_t count = 0;
    for (const Id later : successors_[step]) {
      if (steps_[later].after.size() > most_looked_at) continue;
      for (const Id earlier : steps_[later].after) count += leader(earlier) == group ? 1U : 0U;
    }
    return count;
  }

  void grow(Id step) {
    Call* const call = calls_.of(steps_[step]);
    if (call == nullptr) return;
    const Id node = steps_[step].members[0];
    const std::vector<Id>& after = steps_[step].after;
    const std::optional<Refusal> refusal =
        call->problem.empty() ? join(step, *call) : Refusal{call->problem, node};
    if (refusal && !after.empty() && !steps_[after.back()].members.empty())
      refusals_.add(steps_[after.back()].members.back(), node, *refusal);
    if (!call->problem.empty()) return;
    LaneGroup& group = groups_[step];
    if (refusal) {
      group = {{Lane()}, {}, after};
      group.lanes[0].add(calls_, node, *call);
    }
    group.steps.push_back(step);
    group.edges_out += successors_[step].size();
    group.is_open = true;
  }

  /// A step joins all the groups that it waits for, or none. Nothing outside waits for an open
  /// group yet, so that can make no cycle.
  std::optional<Refusal> join(Id step, Call& call) {
    std::vector<Id> earlier = leaders_of(steps_[step].after);
    if (earlier.empty()) return Refusal{};
    if (!std::ranges::all_of(earlier, [&](Id one) { return groups_[one].is_open; })) {
      const Call* const before = calls_.of(steps_[steps_[step].after.back()]);
      if (before != nullptr && !before->problem.empty())
        return Refusal{before->problem, steps_[steps_[step].after.back()].members[0]};
      return Refusal{"other nodes come between them, or wait for the first"};
    }
    const auto time = [&](Id one) { return time_of(groups_[one].lanes[0]); };
    if (earlier.size() > 1) std::ranges::stable_sort(earlier, std::greater{}, time);
    LaneGroup& main = groups_[earlier[0]];
    std::size_t in_series = 0;
    std::size_t edges_out = main.edges_out;
    Refusal holds_up{"other nodes would have to wait longer"};
    for (const Id other : std::span(earlier).subspan(1)) {
      in_series += time(other) + ptx::trip_to_memory;
      edges_out += groups_[other].edges_out;
      if (in_series > most_in_series || leaders_of(groups_[other].after) != leaders_of(main.after))
        return holds_up;
    }
    edges_out -= steps_[step].after.size();
    const bool delays = edges_out > 0 && edges_out > edges_past(earlier[0], step);
    const std::size_t delay = edges_out == 0 ? 0 : main.delay + (delays ? calls_.time_of(call) : 0);
    if (edges_out > 0 && (delay > most_delay || earlier.size() > 1)) return holds_up;

    // A pair that keeps failing with new arguments would use up the analysis's time.
    auto& [failures, last_refusal] =
        failures_[{main.lanes[0].parts().back().call->callee, call.callee}];
    if (failures >= most_failures) return last_refusal;
    Lane copy = earlier.size() > 1 ? main.lanes[0] : Lane();
    Lane& lane = earlier.size() > 1 ? copy : main.lanes[0];
    for (const Id other : std::span(earlier).subspan(1)) {
      for (const Lane::Part& part : groups_[other].lanes[0].parts()) {
        if (const auto refusal = lane.add(calls_, part.node, *part.call)) return refusal;
      }
    }
    const std::size_t patterns_before = calls_.patterns_known();
    if (const auto refusal = lane.add(calls_, steps_[step].members[0], call)) {
      if (calls_.patterns_known() != patterns_before) ++failures;
      return last_refusal = *refusal;
    }
    failures = 0;
    if (earlier.size() > 1) main.lanes[0] = std::move(copy);
    main.delay = delay;
    main.edges_out = edges_out;
    groups_[step] = std::exchange(main, {});
    for (const Id other : earlier) absorb_steps(step, other);
    return std::nullopt;
  }

  void absorb_steps(Id into, Id other) {
    std::ranges::copy(std::exchange(groups_[other], {}).steps,
                      std::back_inserter(groups_[into].steps));
    leaders_[other] = into;
  }

  /// Groups that wait for the same steps have no path between them.
  void put_side_by_side() {
    std::vector<std::vector<Id>> waiting(steps_.size());
    for (Id i = 0; i < steps_.size(); ++i) {
      for (const Id earlier : leaders_of(steps_[i].after)) {
        if (earlier != leader(i)) waiting[earlier].push_back(leader(i));
      }
    }

    // A long lane may share a launch only with those that hold up the same steps.
    using Place = std::pair<std::vector<Id>, std::vector<Id>>;
    const auto place_of = [&](Id i) {
      return Place{leaders_of(groups_[i].after), leaders_of(waiting[i])};
    };
    std::set<Place> of_long_lanes;
    for (Id i = 0; i < steps_.size(); ++i) {
      if (!groups_[i].lanes.empty() && time_of(groups_[i].lanes[0]) > 2 * most_delay)
        of_long_lanes.insert(place_of(i));
    }

    std::map<Place, Id> hosts;
    for (Id i = 0; i < steps_.size(); ++i) {
      if (groups_[i].lanes.empty()) continue;
      Place place = place_of(i);
      if (time_of(groups_[i].lanes[0]) <= 2 * most_delay && !of_long_lanes.contains(place))
        place.second = {ir::none};
      const auto [host, fresh] = hosts.try_emplace(std::move(place), i);
      if (!fresh && can_share(groups_[host->second].lanes, groups_[i].lanes[0])) {
        groups_[host->second].lanes.push_back(std::move(groups_[i].lanes[0]));
        absorb_steps(host->second, i);
      } else {
        host->second = i;
      }
    }
  }

  bool can_share(const std::vector<Lane>& lanes, const Lane& added) {
    const auto priority = [&](const Lane& lane) {
      return calls_.recording().nodes[lane.parts()[0].node].priority;
    };
    if (priority(added) != priority(lanes[0])) return false;
    Lane::Load load = added.load();
    std::uint64_t threads = added.threads();
    for (const Lane& lane : lanes) {
      load = load + lane.load();
      threads += lane.threads();
      if ((lane.block() != 0 && !added.suits(lane.block())) ||
          (added.block() != 0 && !lane.suits(added.block())))
        return false;
    }
    const auto can_pin = [&](const Lane& lane) {
      return calls_.pin(*lane.parts()[0].call->callee) != nullptr;
    };
    return load.fits() && threads <= most_threads_side_by_side && can_pin(lanes[0]) &&
           can_pin(added);
  }

  Calls& calls_;
  Refusals& refusals_;
  const Schedule& steps_;
  std::vector<LaneGroup> groups_;
  std::vector<Id> leaders_;
  std::vector<std::vector<Id>> successors_;
  std::map<std::pair<const Callee*, const Callee*>, std::pair<int, Refusal>> failures_;
};

/// Several nodes of which one is a kernel; or one kernel whose threads are better dealt anew.
bool is_worth_welding(Calls& calls, const LaneGroup& group) {
  if (group.steps.size() == 1) {
    Call& call = *group.lanes[0].parts()[0].call;
    return group.lanes[0].load().fits() && reshaping_of(calls, call).pays &&
           calls.pin(*call.callee) != nullptr;
  }
  return std::ranges::any_of(group.lanes, [](const Lane& lane) {
    return std::ranges::any_of(lane.parts(),
                               [](const Lane::Part& part) { return !part.call->is_assignment; });
  });
}

struct Candidate {
  Id scope;
  std::vector<Id> steps;
  ir::Weld weld;
  const code::KernelPointer* kernel;
};

}  // namespace

bool has_kernels_to_rewrite(const ir::Recording& recording, code::Architecture gpu) {
  const auto computes = [](const ir::Node& node) {
    return node.operation->traits().work == ir::Work::computes;
  };
  return std::ranges::any_of(recording.nodes, computes) && !compile::target_for(gpu).is_ptx;
}

Plan fuse_kernels(Plan plan, Calls& calls) {
  const code::Architecture gpu = calls.gpu();
  const ir::Recording& recording = *plan.recording;
  if (!has_kernels_to_rewrite(recording, gpu)) return plan;

  Refusals refusals(recording, "fuse kernels");
  const std::vector<std::size_t> mentions = count_mentions(recording);
  WeldKernels kernels;
  std::vector<Candidate> candidates;
  std::size_t operations = 0;
  for (Id scope = 0; scope < plan.schedules.size(); ++scope) {
    for (LaneGroup& group : Grouper(calls, refusals, plan.schedules[scope]).run()) {
      if (!is_worth_welding(calls, group)) continue;
      Draft draft =
          draft_weld(calls, group.lanes, scope == 0 ? mentions : std::span<const std::size_t>());
      if (!kernels.contains(draft.text)) {
        for (const Lane& lane : group.lanes) operations += lane.load().operations;
        if (operations > most_operations_assembled) continue;
      }
      candidates.push_back({scope, std::move(group.steps), std::move(draft.weld),
                            &kernels.try_emplace(std::move(draft.text), WeldKernel{kernels.size()})
                                 .first->second.kernel});
    }
  }
  assemble_welds(kernels, gpu);

  const std::size_t failed =
      std::erase_if(candidates, [](const Candidate& one) { return *one.kernel == nullptr; });
  std::size_t nodes = 0;
  auto candidate = candidates.begin();
  for (Id scope = 0; scope < plan.schedules.size(); ++scope) {
    if (candidate == candidates.end() || candidate->scope != scope) continue;
    Schedule& steps = plan.schedules[scope];
    std::vector<Id> leaders(steps.size());
    std::iota(leaders.begin(), leaders.end(), Id{0});
    for (; candidate != candidates.end() && candidate->scope == scope; ++candidate) {
      std::ranges::sort(candidate->steps);
      for (const Id step : candidate->steps) {
        leaders[step] = candidate->steps[0];
        candidate->weld.steps.push_back({.form = steps[step].form, .members = steps[step].members});
        nodes += steps[step].members.size();
      }
      candidate->weld.kernel = *candidate->kernel;
      steps[candidate->steps[0]].form =
          Step::Welded{std::make_shared<const ir::Weld>(std::move(candidate->weld))};
    }
    order::merge_steps(steps, leaders);
    reduce(steps);
  }
  if (nodes > 0)
    plan.notes.push_back(core::cat("fuse kernels: ", core::counted(nodes, "node"), " became ",
                                   core::counted(candidates.size(), "kernel")));
  if (failed > 0)
    plan.notes.push_back(core::cat("fuse kernels: left ", core::counted(failed, "group"),
                                   " that the assembler refused"));
  if (operations > most_operations_assembled)
    plan.notes.emplace_back("fuse kernels: left the rest, which would take too long to assemble");
  plan.notes.insert(plan.notes.end(), refusals.lines.begin(), refusals.lines.end());
  return plan;
}

}  // namespace holdfast::detail::optimize
