#include "exec/changes.hpp"

namespace holdfast::detail::exec {

void Changes::note(Id node) {
  for (const Id step :
       {plan_.step_of_node[node], plan_.tiled_loop_of_scope[plan_.recording().nodes[node].scope]}) {
    if (step == ir::none || is_listed_[step]) continue;
    steps_.push_back(step);
    is_listed_[step] = true;
  }
}

void Changes::note_all(const std::vector<Id>& nodes) {
  for (const Id node : nodes) note(node);
}

void Changes::note_host_steps() { note_all(plan_.host_nodes); }

void Changes::note_switch(Id node) {
  note(node);
  const auto [first, count] = plan_.recording().nodes[node].inlined.value_or(ir::Node::Range{});
  for (Id member = first; member < first + count; ++member) note(member);
}

}  // namespace holdfast::detail::exec
