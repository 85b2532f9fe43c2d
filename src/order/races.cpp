#include "order/races.hpp"

#include <gsl/assert>
#include <gsl/narrow>

#include <algorithm>

#include "ir/describe.hpp"
#include "order/conflicts.hpp"
#include "order/footprint.hpp"
#include "order/reachability.hpp"

namespace holdfast::detail::order {
namespace {

bool is_automatic(const Recording& recording, const Step& step) {
  return !step.members.empty() && recording.operation(step.members[0]).always_ordered;
}

/// In manual order only named buffers count: hidden effects are the user's business.
Edges visible_conflicts(const Recording& recording, const Schedule& steps) {
  return find_conflicts(steps.size(), [&](Id step, std::vector<Access>& accesses) {
    const auto before = std::ssize(accesses);
    for (const Id node : steps[step].members) add_accesses(recording, node, accesses);
    const auto hidden = [](const Access& access) {
      return access.buffer == none || !access.is_certain;
    };
    accesses.erase(std::remove_if(accesses.begin() + before, accesses.end(), hidden),
                   accesses.end());
  });
}

/// Calls `visit` for the steps behind `item`, which is a step or a join, until it returns false.
/// `enter` may rule a join out.
template <class Enter, class Visit>
bool all_behind(const Edges& conflicts, std::size_t steps, Id item, Enter enter, Visit visit) {
  if (item < steps) return visit(item);
  for (std::vector<Id> open{item}; !open.empty();) {
    const Id next = open.back();
    open.pop_back();
    if (next < steps && !visit(next)) return false;
    if (next >= steps && enter(next)) {
      open.insert(open.end(), conflicts[next].begin(), conflicts[next].end());
    }
  }
  return true;
}

class RaceFinder {
 public:
  RaceFinder(const Recording& recording, const Schedule& steps)
      : steps_(steps),
        conflicts_(visible_conflicts(recording, steps)),
        order_(steps),
        witnesses_(conflicts_.size(), none) {}

  /// An earlier step that conflicts with `step` and does not come before it, or `none`.
  Id rival_of(Id step) {
    for (const Id item : conflicts_[step]) {
      if (item >= steps_.size() && vouched_for(item, step)) continue;
      if (const Id rival = first_not_before(item, step); rival != none) return rival;
      if (item >= steps_.size()) witnesses_[item] = earliest_witness(item, step);
    }
    return none;
  }

 private:
  // A join's witness is a step that all its members come before. With one, many readers of many
  // slices cost their sum rather than their product.
  bool vouched_for(Id join, Id step) {
    const Id witness = witnesses_[join];
    return witness != none && (witness == step || order_.reaches(witness, step));
  }

  Id earliest_witness(Id join, Id step) {
    constexpr int most_tries = 64;
    int tries = 0;
    for (bool moved = true; moved;) {
      moved = false;
      for (const Id earlier : steps_[step].after) {
        if (++tries > most_tries) return step;
        moved = first_not_before(join, earlier, true) == none;
        if (!moved) continue;
        step = earlier;
        break;
      }
    }
    return step;
  }

  Id first_not_before(Id item, Id step, bool or_itself = false) {
    Id found = none;
    all_behind(
        conflicts_, steps_.size(), item, [&](Id join) { return !vouched_for(join, step); },
        [&](Id member) {
          if (!(or_itself && member == step) && !order_.reaches(member, step)) found = member;
          return found == none;
        });
    return found;
  }

  const Schedule& steps_;
  Edges conflicts_;
  Reachability order_;
  std::vector<Id> witnesses_;
};

/// What a step or a join of the conflict search stands for, among the schedule's steps.
struct StandIn {
  Id all = none;        // comes after all its steps
  Id automatic = none;  // comes after those that are uploads or downloads
  Id latest = 0;        // the last written position among them
};

std::vector<StandIn> add_stand_ins(const Recording& recording, Schedule& steps,
                                   const Edges& conflicts, const std::vector<Id>& positions) {
  std::vector<StandIn> stand_ins(conflicts.size());
  const std::size_t count = steps.size();
  const auto join = [&](const std::vector<Id>& items, Id StandIn::* which) {
    Step step{.form = Step::Join{}};
    for (const Id item : items) {
      if (stand_ins[item].*which != none) step.after.push_back(stand_ins[item].*which);
    }
    if (step.after.empty()) return none;
    steps.push_back(std::move(step));
    return gsl::narrow<Id>(steps.size() - 1);
  };
  for (Id i = 0; i < conflicts.size(); ++i) {
    if (i >= count) {
      stand_ins[i] = {join(conflicts[i], &StandIn::all), join(conflicts[i], &StandIn::automatic)};
      for (const Id item : conflicts[i])
        stand_ins[i].latest = std::max(stand_ins[i].latest, stand_ins[item].latest);
    } else if (!steps[i].members.empty()) {
      stand_ins[i] = {i, is_automatic(recording, steps[i]) ? i : none,
                      positions[steps[i].members[0]]};
    }
  }
  return stand_ins;
}

}  // namespace

bool order_automatic_copies(const Recording& recording, Schedule& steps,
                            const std::vector<Id>& positions) {
  if (std::ranges::none_of(steps, [&](const Step& step) { return is_automatic(recording, step); }))
    return false;
  const std::size_t count = steps.size();
  const Edges conflicts = visible_conflicts(recording, steps);
  const std::vector<StandIn> stand_ins = add_stand_ins(recording, steps, conflicts, positions);
  bool against = false;
  for (Id step = 0; step < count; ++step) {
    const StandIn& self = stand_ins[step];
    // Returns false for a join that has to be taken apart.
    const auto link = [&](Id item) {
      const Id other = self.automatic != none ? stand_ins[item].all : stand_ins[item].automatic;
      if (other == none) return true;
      if (stand_ins[item].latest < self.latest) {
        steps[step].after.push_back(other);
      } else if (item < count) {
        steps[other].after.push_back(step);
        against = true;
      }
      return item < count || stand_ins[item].latest < self.latest;
    };
    for (const Id item : conflicts[step])
      all_behind(conflicts, count, item, std::not_fn(link), link);
  }
  return against;
}

std::vector<std::pair<Id, Id>> find_races(const Recording& recording, const Schedule& steps) {
  RaceFinder finder(recording, steps);
  std::vector<std::pair<Id, Id>> races;
  for (Id step = 0; step < steps.size(); ++step) {
    if (const Id rival = finder.rival_of(step); rival != none) races.emplace_back(rival, step);
  }
  return races;
}

void refuse_races(const Recording& recording, const Schedule& steps, Where where) {
  RaceFinder finder(recording, steps);
  for (Id step = 0; step < steps.size(); ++step) {
    const Id rival = finder.rival_of(step);
    if (rival == none) continue;
    const Id first = steps[rival].members[0];
    const Id second = steps[step].members[0];
    const auto conflict = conflict_between(recording, {recording, first}, {recording, second});
    Expects(conflict.has_value());
    const auto verb = [](const Access& access) { return access.writes ? " writes" : " reads"; };
    core::fail(where, "a race on ", describe(recording, conflict->shared), ":\n  ",
               describe_node(recording, first), verb(conflict->earlier), " it, and\n  ",
               describe_node(recording, second), verb(conflict->later),
               " it, but neither is after the other; order them with .after()");
  }
}

}  // namespace holdfast::detail::order
