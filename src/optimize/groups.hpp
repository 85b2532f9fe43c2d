// How every pass grows groups of steps, each to become one step. It goes through the schedule, and
// a step takes in groups that come before it. A group stays open until a step outside it waits for
// it; only open groups are taken in, so no merge can make a cycle.
#pragma once

#include "ir/plan.hpp"

namespace holdfast::detail::optimize {

/// A group goes by its leader: the step that took it in last.
class Groups {
 public:
  explicit Groups(const ir::Schedule& steps);

  /// Calls `visit(step)` for each in turn, which may `take_in` others. It returns whether the
  /// step's group is open.
  template <class Visit>
  void grow(const Visit& visit) {
    for (ir::Id step = 0; step < steps_.size(); ++step) {
      are_open_[step] = visit(step);
      for (const ir::Id earlier : steps_[step].after) {
        if (leader(earlier) != step) are_open_[leader(earlier)] = false;
      }
    }
  }
  void take_in(ir::Id step, ir::Id group);

  ir::Id leader(ir::Id step);
  /// Each once, in order.
  std::vector<ir::Id> leaders_of(std::vector<ir::Id> steps);
  [[nodiscard]] bool is_open(ir::Id group) const { return are_open_[group]; }
  /// To steps that it has not taken in.
  [[nodiscard]] std::size_t edges_out(ir::Id group) const { return edges_out_[group]; }
  std::size_t edges_between(ir::Id group, ir::Id step);

 private:
  const ir::Schedule& steps_;
  std::vector<ir::Id> leaders_;
  std::vector<ir::Id> edges_out_;
  std::vector<bool> are_open_;
};

}  // namespace holdfast::detail::optimize
