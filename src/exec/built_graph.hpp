#pragma once

#include <mutex>

#include "check/refusals.hpp"
#include "compile/toolchain/carried.hpp"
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
  std::vector<Id> loops_with_flags;
  std::vector<Id> host_nodes;
};

/// What is behind a `Graph`: the plan as written, and each optimised form of it once it is asked
/// for.
class BuiltGraph {
 public:
  /// Orders the recording for the code of `gpu`: now or, if it has deferred subgraphs, when that is
  /// first needed.
  BuiltGraph(ir::Recording recording, code::Architecture gpu, Where where,
             std::shared_ptr<compile::Carried> carried = nullptr);

  /// What came with it in a file, or null. Only those who mean to launch it may trust that.
  [[nodiscard]] compile::Carried* carried() const { return carried_.get(); }

  /// Has the graph's own buffers and params, and counts all its nodes.
  [[nodiscard]] const ir::Recording& outline() const {
    return outline_ ? *outline_ : *written_->recording;
  }
  [[nodiscard]] const ir::Plan& written() const;
  [[nodiscard]] std::shared_ptr<const IndexedPlan> optimized(const optimize::Goal& goal) const;
  [[nodiscard]] std::shared_ptr<const check::Refusals> refusals(code::Architecture gpu) const;

 private:
  [[nodiscard]] ir::Plan ordered(ir::Recording recording) const;

  code::Architecture gpu_;
  Where where_;
  std::shared_ptr<compile::Carried> carried_;
  std::optional<ir::Recording> outline_;  // only if it has deferred subgraphs
  mutable std::mutex ordering_;
  mutable std::optional<ir::Plan> written_;
  mutable std::mutex proving_;
  mutable std::map<code::Architecture, std::shared_ptr<const check::Refusals>> refusals_;
  mutable std::mutex mutex_;
  mutable std::map<optimize::Goal, std::shared_ptr<const IndexedPlan>> optimized_;
};

}  // namespace holdfast::detail::exec
