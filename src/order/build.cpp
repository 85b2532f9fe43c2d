// From a recording to its first plan: a step for each node, and the edges that order them.
#include "order/build.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <numeric>

#include "core/trace_range.hpp"
#include "ir/describe.hpp"
#include "ir/names.hpp"
#include "order/conflicts.hpp"
#include "order/loops.hpp"
#include "order/races.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::order {
namespace {

class Orderer {
 public:
  Orderer(const Recording& recording, Where where)
      : recording_(recording),
        where_(where),
        positions_(recording.nodes.size()),
        matters_(recording.nodes.size()) {
    for (Id id = 0; id < recording.nodes.size(); ++id) {
      const Node& node = recording.nodes[id];
      for (const Id earlier : node.after) matters_[earlier] = true;
      if (!node.after.empty() || !node.declared.empty()) matters_[id] = true;
    }
  }

  Schedule order(const Scope& scope) {
    Schedule steps(scope.sequence.size());
    for (Id i = 0; i < steps.size(); ++i) {
      positions_[scope.sequence[i]] = i;
      steps[i].members = {scope.sequence[i]};
    }
    if (!scope.strands.empty()) {
      order_strands(steps, scope.strands);
    } else if (scope.order == Order::inferred) {
      std::vector<Id> all(steps.size());
      std::iota(all.begin(), all.end(), Id{0});
      infer(steps, all);
    } else {
      infer_inside_subgraphs(steps);
      order_automatic_copies(recording_, steps, positions_);
    }
    for (const Id node : scope.sequence) add_stated_edges(steps, node);
    sort(steps);
    if (scope.order == Order::manual) {
      // The first search counted on writers running as written. Where .after has moved some, look
      // again, until no node is on the wrong side of an upload or a download.
      for (bool again = !is_as_written(steps); again; sort(steps)) {
        again = order_automatic_copies(recording_, steps, positions_);
      }
      refuse_races(recording_, steps, where_);
    }
    return steps;
  }

 private:
  /// Orders the conflicting steps among those `chosen`.
  void infer(Schedule& steps, std::vector<Id> chosen) const {
    Edges edges = find_conflicts(chosen.size(), [&](Id item, std::vector<Access>& accesses) {
      add_accesses(recording_, steps[chosen[item]].members[0], accesses);
    });
    while (chosen.size() < edges.size()) {
      chosen.push_back(gsl::narrow<Id>(steps.size()));
      steps.push_back({.form = Step::Join{}});
    }
    for (Id item = 0; item < edges.size(); ++item) {
      for (Id& earlier : edges[item]) earlier = chosen[earlier];
      steps[chosen[item]].after = std::move(edges[item]);
    }
  }

  /// Each strand gets a join after its last steps, for which the first of later strands wait.
  void order_strands(Schedule& steps, std::span<const Scope::Strand> strands) const {
    std::vector<Id> ends;
    std::vector<bool> is_awaited;
    for (std::size_t begin = 0; const auto& [end, after] : strands) {
      std::vector<Id> members(end - begin);
      std::iota(members.begin(), members.end(), gsl::narrow<Id>(std::exchange(begin, end)));
      const std::size_t first_join = steps.size();
      infer(steps, members);
      for (std::size_t join = first_join; join < steps.size(); ++join)
        members.push_back(gsl::narrow<Id>(join));
      is_awaited.resize(steps.size());
      std::vector<Id> before, last;
      for (const Id strand : after) before.push_back(ends[strand]);
      for (const Id member : members) {
        for (const Id earlier : steps[member].after) is_awaited[earlier] = true;
        if (steps[member].after.empty()) steps[member].after = before;
      }
      std::ranges::copy_if(members, std::back_inserter(last),
                           [&](Id one) { return !is_awaited[one]; });
      ends.push_back(gsl::narrow<Id>(steps.size()));
      steps.push_back({.form = Step::Join{}, .after = members.empty() ? before : last});
    }
  }

  void infer_inside_subgraphs(Schedule& steps) const {
    std::map<Id, std::vector<Id>> subgraphs;
    for (Id i = 0; i < steps.size(); ++i) {
      Id outermost = recording_.nodes[steps[i].members[0]].subgraph;
      if (outermost == none) continue;
      while (recording_.nodes[outermost].subgraph != none)
        outermost = recording_.nodes[outermost].subgraph;
      subgraphs[outermost].push_back(i);
    }
    for (auto& [group, members] : subgraphs) infer(steps, std::move(members));
  }

  /// The edges from `.after`, and those that make a subgraph start and end as one node. A marker
  /// that nothing refers to gets none, so that it holds nothing back.
  void add_stated_edges(Schedule& steps, Id id) const {
    const Node& node = recording_.nodes[id];
    const auto link = [&](Id earlier, Id later) {
      steps[positions_[later]].after.push_back(positions_[earlier]);
    };
    for (const Id earlier : node.after) link(earlier, id);
    if (node.operation->is_marker() && !matters_[id]) return;
    if (node.inlined && matters_[id - 1]) link(id - 1, id);
    for (Id end = node.subgraph; end != none; end = recording_.nodes[end].subgraph) {
      if (recording_.nodes[end].scope != node.scope) break;
      if (matters_[end - 1]) link(end - 1, id);
      if (matters_[end]) link(id, end);
    }
  }

  [[nodiscard]] bool is_as_written(const Schedule& steps) const {
    Id next = 0;
    return std::ranges::all_of(steps, [&](const Step& step) {
      return step.members.empty() || positions_[step.members[0]] == next++;
    });
  }

  void sort(Schedule& steps) const {
    std::vector<Id> cycle = sort_steps(steps);
    if (cycle.empty()) return;
    std::erase_if(cycle, [&](Id step) { return steps[step].members.empty(); });
    const auto name = [&](Id step) { return describe_node(recording_, steps[step].members[0]); };
    constexpr std::size_t most = 20;
    const bool cut = cycle.size() > most;
    cycle.resize(std::min(cycle.size(), most));
    core::fail(where_, "the graph has a cycle:\n  ", core::join(cycle, " is after\n  ", name),
               cut ? " and so on, until one is after\n  " : " is after\n  ", name(cycle.front()));
  }

  const Recording& recording_;
  Where where_;
  std::vector<Id> positions_;  // of each node in its scope
  std::vector<bool> matters_;
};

/// Two conditional nodes that run side by side can hang the GPU. Those in bodies are held apart by
/// the branches and loops around them.
void run_conditionals_in_turn(const Recording& recording, Schedule& steps) {
  Id previous = none;
  for (Id i = 0; i < steps.size(); ++i) {
    if (steps[i].members.empty() || !recording.operation(steps[i].members[0]).is_conditional())
      continue;
    std::vector<Id>& after = steps[i].after;
    if (previous != none && !std::ranges::binary_search(after, previous))
      after.insert(std::ranges::lower_bound(after, previous), previous);
    previous = i;
  }
}

/// A node's own priority counts, or else that of the nearest subgraph, branch or loop around it.
void hand_down_priorities(Recording& recording, Id scope, std::optional<int> around) {
  for (const Id id : recording.scopes[scope].sequence) {
    std::optional<int>& priority = recording.nodes[id].priority;
    for (Id end = recording.nodes[id].subgraph;
         !priority && end != none && recording.nodes[end].scope == scope;
         end = recording.nodes[end].subgraph)
      priority = recording.nodes[end].priority;
    if (!priority) priority = around;
    for (const ir::Body& body : recording.operation(id).bodies)
      hand_down_priorities(recording, body.scope, priority);
  }
}

}  // namespace

Plan build(Recording recording, Where where) {
  const core::TraceRange range("build");
  for (const Id loop : loops_with_flags(recording)) refuse_if_endless(recording, loop, nullptr);
  hand_down_priorities(recording, 0, std::nullopt);
  Plan plan;
  Orderer orderer(recording, where);
  for (Scope& scope : recording.scopes) {
    Schedule steps = orderer.order(scope);
    // Inlining infers order from the sequence, so in manual order it must follow the stated edges.
    const bool resequence = scope.order == Order::manual;
    if (resequence) scope.sequence.clear();
    for (Step& step : steps) {
      if (step.members.empty()) continue;
      if (resequence) scope.sequence.push_back(step.members[0]);
      if (!recording.operation(step.members[0]).is_marker()) continue;
      step.form = Step::Join{};
      step.members.clear();
    }
    run_conditionals_in_turn(recording, steps);
    splice_joins(steps);
    plan.schedules.push_back(std::move(steps));
  }
  plan.homes.resize(recording.buffers.size());
  std::iota(plan.homes.begin(), plan.homes.end(), Id{0});
  for (Node& node : recording.nodes) std::ranges::sort(node.after);
  recording.names = ir::make_name_index();
  plan.recording = std::make_shared<const Recording>(std::move(recording));
  return plan;
}

}  // namespace holdfast::detail::order
