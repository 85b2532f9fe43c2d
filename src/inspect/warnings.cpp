#include <algorithm>

#include "inspect/inspect.hpp"
#include "plan/access.hpp"
#include "plan/describe.hpp"

namespace holdfast::inspect {
namespace {

bool never_changes_its_flag(const plan::Recording& recording, plan::Id node) {
  const plan::Operation& operation = recording.operation(node);
  const auto* control = operation.as<plan::Control>();
  if (control == nullptr || control->form != plan::Control::Form::while_loop) return false;
  const plan::Access flag = access_of(recording, operation.view(0));
  std::vector<plan::Access> accesses;
  add_accesses(recording, node, accesses);
  return std::ranges::none_of(accesses, [&](const plan::Access& access) {
    return access.writes && (access.overlaps(flag) || access.space == plan::Access::anything);
  });
}

/// Those that were printed when their cause was met.
std::set<std::string> given_earlier(const plan::Plan& plan) {
  std::set<std::string> lines = plan.warnings->lines();
  const auto add = [&](const std::vector<std::string>& more) {
    lines.insert(more.begin(), more.end());
  };
  for (const plan::Node& node : plan.recording->nodes) {
    add(node.operation->warnings);
    if (const auto* launch = node.operation->as<plan::KernelLaunch>())
      add(launch->kernel->warnings);
  }
  for (const plan::Buffer& buffer : plan.recording->buffers) {
    if (buffer.storage == plan::Storage::global)
      add(std::get<plan::Global>(buffer.origin->is)->warnings);
  }
  return lines;
}

}  // namespace

std::vector<std::string> warnings(const plan::Plan& plan) {
  const plan::Recording& recording = *plan.recording;
  const std::set<std::string> earlier = given_earlier(plan);
  std::vector<std::string> lines(earlier.begin(), earlier.end());
  for (plan::Id node = 0; node < recording.nodes.size(); ++node) {
    if (!never_changes_its_flag(recording, node)) continue;
    lines.push_back(describe_node(recording, node) +
                    " never writes its flag, so once entered it cannot end");
  }
  const std::vector<plan::Usage> usage = plan::usage_of_buffers(recording);
  for (plan::Id id = 0; id < usage.size(); ++id) {
    if (recording.buffers[id].storage != plan::Storage::scratch || !usage[id].used ||
        usage[id].written)
      continue;
    lines.push_back(describe(recording, recording.whole(id)) +
                    " is scratch that is read but never written");
  }
  return lines;
}

}  // namespace holdfast::inspect
