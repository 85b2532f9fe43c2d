#include <algorithm>

#include "inspect/inspect.hpp"
#include "ir/describe.hpp"
#include "order/accesses.hpp"

namespace holdfast::detail::inspect {
namespace {

bool never_changes_its_flag(const ir::Recording& recording, ir::Id node) {
  const ir::Operation& operation = recording.operation(node);
  if (std::ranges::none_of(operation.bodies, &ir::Body::ends_by_flag)) return false;
  const ir::Access flag = access_of(recording, operation.view(0));
  std::vector<ir::Access> accesses;
  order::add_accesses(recording, node, accesses);
  return std::ranges::none_of(accesses, [&](const ir::Access& access) {
    return access.writes && (access.overlaps(flag) || access.space == ir::Access::anything);
  });
}

/// Those that were printed when their cause was met.
std::set<std::string> given_earlier(const ir::Plan& plan) {
  std::set<std::string> lines = plan.warnings->lines();
  const auto add = [&](const std::vector<std::string>& more) {
    lines.insert(more.begin(), more.end());
  };
  for (const ir::Node& node : plan.recording->nodes) add(node.operation->warnings);
  for (const ir::Buffer& buffer : plan.recording->buffers) {
    if (buffer.storage == ir::Storage::global)
      add(std::get<ir::Global>(buffer.origin->is)->warnings);
  }
  return lines;
}

}  // namespace

std::vector<std::string> warnings(const ir::Plan& plan) {
  const ir::Recording& recording = *plan.recording;
  const std::set<std::string> earlier = given_earlier(plan);
  std::vector<std::string> lines(earlier.begin(), earlier.end());
  for (ir::Id node = 0; node < recording.nodes.size(); ++node) {
    if (!never_changes_its_flag(recording, node)) continue;
    lines.push_back(describe_node(recording, node) +
                    " never writes its flag, so once entered it cannot end");
  }
  const std::vector<ir::Usage> usage = ir::usage_of_buffers(recording);
  for (ir::Id id = 0; id < usage.size(); ++id) {
    if (recording.buffers[id].storage != ir::Storage::scratch || !usage[id].used ||
        usage[id].written)
      continue;
    lines.push_back(describe(recording, recording.whole(id)) +
                    " is scratch that is read but never written");
  }
  return lines;
}

}  // namespace holdfast::detail::inspect
