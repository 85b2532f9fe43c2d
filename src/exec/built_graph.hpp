#pragma once

#include <mutex>

#include "lower/lower.hpp"
#include "optimize/optimize.hpp"

namespace holdfast::detail::exec {

using ir::Id;

/// An optimised plan, and what an exec looks up in it.
struct IndexedPlan {
  explicit IndexedPlan(ir::Plan optimized);

  [[nodiscard]] const ir::Recording& recording() const { return *plan.recording; }

  ir::Plan plan;
  std::vector<ir::Usage> usage;                  // of each buffer
  std::vector<std::vector<Id>> nodes_of_buffer;  // those that take it as an operand
  std::vector<std::vector<Id>> nodes_of_param;
  std::vector<lower::StepIndex> steps;  // of all scopes
  std::vector<Id> step_of_node;         // into `steps`; `none` for a subgraph's markers
  std::vector<Id> tiled_loop_of_scope;  // likewise: the step that does a body's work, or `none`
};

/// What is behind a `Graph`: the plan as written, and each optimised form of it once it is asked
/// for.
class BuiltGraph {
 public:
  explicit BuiltGraph(ir::Plan written) : written_(std::move(written)) {}

  [[nodiscard]] const ir::Plan& written() const { return written_; }
  [[nodiscard]] std::shared_ptr<const IndexedPlan> optimized(const optimize::Goal& goal) const;

 private:
  ir::Plan written_;
  mutable std::mutex mutex_;
  mutable std::map<optimize::Goal, std::shared_ptr<const IndexedPlan>> optimized_;
};

}  // namespace holdfast::detail::exec
