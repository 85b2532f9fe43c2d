#pragma once

#include <span>
#include <vector>

#include "cuda/call.hpp"
#include "ir/plan.hpp"

namespace holdfast::detail::lower {

/// Once a fused or tiled step is taken apart, the edges of the merged schedule would hold
/// independent nodes up. So its parts, and all later steps of the scope, get the edges that they
/// had before merging.
class TrueEdges {
 public:
  using Nodes = std::vector<cudaGraphNode_t>;

  /// `ends` has an entry for each item of `edges`. All that has no edge comes after `start`, if
  /// that is set.
  TrueEdges(const ir::TrueEdges& edges, Nodes& ends, cudaGraph_t graph, cudaGraphNode_t start)
      : edges_(edges), ends_(ends), graph_(graph), start_(start) {}

  [[nodiscard]] bool are_in_force() const { return are_in_force_; }
  void put_in_force() { are_in_force_ = true; }

  /// What a step or a part with these members must wait for.
  Nodes before(std::span<const ir::Id> members);
  /// Notes that it was added after `awaited`, and that `end` is its last node.
  void note(std::span<const ir::Id> members, const Nodes& awaited, cudaGraphNode_t end);
  /// The ends that nothing waits for.
  [[nodiscard]] Nodes last() const;

 private:
  void add_ends_before(ir::Id item, Nodes& found);

  const ir::TrueEdges& edges_;
  Nodes& ends_;
  cudaGraph_t graph_;
  cudaGraphNode_t start_;
  Nodes added_;
  Nodes awaited_;
  bool are_in_force_ = false;
};

}  // namespace holdfast::detail::lower
