#include "inspect/facts.hpp"

#include <algorithm>

#include "ir/describe.hpp"
#include "optimize/passes.hpp"

namespace holdfast::detail::inspect {
namespace {

using core::cat;
using ir::Id;

Reason hidden_reason(const order::Conflict& conflict) {
  switch (conflict.later.space) {
    case ir::Access::anything:
      return {"hidden effects",
              cat(conflict.later.writes ? "this node" : "that node",
                  " may touch memory that it does not name; .reads and .writes can say which")};
    case ir::Access::host_order:
      return {"host order", "host nodes keep their written order"};
    case ir::Access::capture_order:
      return {"capture order", "capture nodes keep their written order"};
    case ir::Access::print_order:
      return {"print order", "kernels that print keep their written order"};
    default:
      return {"module variables", "both may use a variable of their module"};
  }
}

}  // namespace

const order::Footprint& Reasons::footprint(Id node) {
  return footprints_.try_emplace(node, recording_, node).first->second;
}

Reason Reasons::why(const ir::Step& earlier, const ir::Step& later) {
  if (earlier.members.empty() || later.members.empty())
    return {"", "many nodes wait for many others here"};
  const Id first = earlier.members[0];
  const Id second = later.members[0];
  const auto conflict = order::conflict_between(recording_, footprint(first), footprint(second));
  const bool is_stated = std::ranges::binary_search(recording_.nodes[second].after, first);
  if (conflict && conflict->shared.buffer != ir::none) {
    const std::string buffer = brief(recording_, conflict->shared);
    return {buffer, cat(conflict->later.writes ? "writes " : "reads ", buffer, ", which that node ",
                        conflict->earlier.writes ? "wrote" : "read",
                        is_stated ? ", and .after says so" : "")};
  }
  if (is_stated) return {".after", ".after says so"};
  if (conflict && recording_.scopes[recording_.nodes[second].scope].order == Order::inferred) {
    const std::string_view stays =
        recording_.operation(conflict->later.writes ? second : first).stays;
    if (conflict->later.space != ir::Access::anything || stays.empty())
      return hidden_reason(*conflict);
    return {"hidden effects", cat(conflict->later.writes ? "this" : "that",
                                  " node keeps its place, because ", stays)};
  }
  if (recording_.operation(first).is_conditional() &&
      recording_.operation(second).is_conditional()) {
    return {"one at a time", "branches and loops run one at a time"};
  }
  if (recording_.operation(second).is_imported && recording_.nodes[second].subgraph == ir::none)
    return {"as imported", "the imported graph has them so"};
  return {"subgraph", "a subgraph around one of them is ordered so"};
}

std::vector<ir::Schedule> essential_schedules(const ir::Plan& plan) {
  std::vector<ir::Schedule> schedules = plan.schedules;
  std::ranges::for_each(schedules, optimize::reduce);
  return schedules;
}

std::string details_of(const ir::Recording& recording, Id node) {
  std::string text = recording.operation(node).details(recording);
  if (const std::optional<int> priority = recording.nodes[node].priority)
    text += cat(text.empty() ? "" : ", ", "priority ", *priority);
  return text;
}

std::string step_kind(const ir::Recording& recording, const ir::Step& step) {
  if (step.members.empty()) return "join";
  const std::string title = recording.operation(step.members[0]).title();
  if (step.members.size() > 1 && step.is<ir::Step::Tiled>()) return "tiled";
  if (step.members.size() > 1 && step.is<ir::Step::Transfers>()) return "transfers";
  if (step.members.size() > 1 && (step.is<ir::Step::Elementwise>() || step.is<ir::Step::Fused>()))
    return "fused";
  return title.substr(0, title.find(' '));
}

std::string step_name(const ir::Recording& recording, const ir::Step& step) {
  constexpr std::size_t most = 4;
  const auto name = [&](Id node) {
    const ir::Operation& operation = recording.operation(node);
    const std::string given = path(recording, recording.nodes[node]);
    return !given.empty() ? given : cat(operation.title(), " (", core::place(operation.where), ')');
  };
  const std::size_t shown = std::min(step.members.size(), most);
  return core::join(gsl::span(step.members).first(shown), " + ", name) +
         (step.members.size() > shown ? cat(" + ", step.members.size() - shown, " more") : "");
}

}  // namespace holdfast::detail::inspect
