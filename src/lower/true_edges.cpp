#include "lower/true_edges.hpp"

#include <algorithm>
#include <unordered_set>

namespace holdfast::detail::lower {

void TrueEdges::add_ends_before(ir::Id item, Nodes& found) {
  for (const ir::Id earlier : edges_.after[item]) {
    if (ends_[earlier] == nullptr && earlier >= edges_.first_join) {
      const Nodes joined = before({&earlier, 1});
      cudaGraphNode_t join = nullptr;
      cuda::call<cudaGraphAddEmptyNode>(&join, graph_, joined.data(), joined.size());
      note({&earlier, 1}, joined, join);
    }
    if (ends_[earlier] != nullptr) found.push_back(ends_[earlier]);  // else it is in the same step
  }
}

TrueEdges::Nodes TrueEdges::before(std::span<const ir::Id> members) {
  Nodes found;
  for (const ir::Id member : members) add_ends_before(member, found);
  std::unordered_set<cudaGraphNode_t> seen;
  std::erase_if(found, [&](cudaGraphNode_t node) { return !seen.insert(node).second; });
  if (found.empty() && start_ != nullptr) found = {start_};
  return found;
}

void TrueEdges::note(std::span<const ir::Id> members, const Nodes& awaited, cudaGraphNode_t end) {
  for (const ir::Id member : members) ends_[member] = end;
  awaited_.insert(awaited_.end(), awaited.begin(), awaited.end());
  added_.push_back(end);
}

TrueEdges::Nodes TrueEdges::last() const {
  const std::unordered_set awaited(awaited_.begin(), awaited_.end());
  Nodes ends = added_;
  std::erase_if(ends, [&](cudaGraphNode_t node) { return awaited.contains(node); });
  return ends;
}

}  // namespace holdfast::detail::lower
