#include <set>

#include "inspect/facts.hpp"
#include "inspect/inspect.hpp"
#include "ir/describe.hpp"

namespace holdfast::detail::inspect {
namespace {

void list_scope(const ir::Recording& recording, const std::vector<ir::Schedule>& schedules,
                ir::Id scope, std::vector<NodeInfo>& out) {
  const auto handle_of = [&](ir::Id node) {
    return Internals::make<Node>(Handle{recording.identity, node, recording.nodes[node].serial});
  };
  std::vector<std::set<ir::Id>> nodes_in;  // of each step: its own, or those that a join stands for
  for (const ir::Step& step : schedules[scope]) {
    std::set<ir::Id> before;
    for (const ir::Id earlier : step.after)
      before.insert(nodes_in[earlier].begin(), nodes_in[earlier].end());
    nodes_in.push_back(step.members.empty() ? before : std::set{step.members[0]});
    if (step.members.empty()) continue;
    const ir::Id node = step.members[0];
    const ir::Operation& operation = recording.operation(node);
    NodeInfo info{handle_of(node), path(recording, recording.nodes[node]),
                  step_kind(recording, step)};
    if (const auto launch = operation.means<ir::Launch>(); launch && info.name.empty())
      info.name = launch->kernel.name;
    for (const ir::Id earlier : before) info.predecessors.push_back(handle_of(earlier));
    out.push_back(std::move(info));
    for (const ir::Body& body : operation.bodies) list_scope(recording, schedules, body.scope, out);
  }
}

}  // namespace

std::vector<NodeInfo> list_nodes(const ir::Plan& written) {
  std::vector<NodeInfo> nodes;
  list_scope(*written.recording, essential_schedules(written), 0, nodes);
  return nodes;
}

}  // namespace holdfast::detail::inspect
