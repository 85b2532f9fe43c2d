#pragma once

#include "exec/built_graph.hpp"

namespace holdfast::detail::exec {

/// The steps that must be written again before the next launch.
class Changes {
 public:
  explicit Changes(const IndexedPlan& plan) : plan_(plan), is_listed_(plan.steps.size()) {}

  void note_param(Id param) { note_all(plan_.nodes_of_param[param]); }
  void note_buffer(Id buffer) { note_all(plan_.nodes_of_buffer[buffer]); }
  /// A node, or a subgraph with all that is in it, was turned on or off.
  void note_switch(Id node);

  /// Host steps count launches from the one that they were written for.
  void note_host_steps();

  [[nodiscard]] bool empty() const { return steps_.empty(); }
  [[nodiscard]] std::size_t size() const { return steps_.size(); }

  /// Calls `update` with each step, once. If that throws, the step and those left stay noted.
  template <class Update>
  void apply(const Update& update) {
    for (; !steps_.empty(); steps_.pop_back()) {
      update(plan_.steps[steps_.back()]);
      is_listed_[steps_.back()] = false;
    }
  }

 private:
  void note(Id node);
  void note_all(const std::vector<Id>& nodes);

  const IndexedPlan& plan_;
  std::vector<Id> steps_;
  std::vector<bool> is_listed_;
};

}  // namespace holdfast::detail::exec
