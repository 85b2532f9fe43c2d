#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "check/check.hpp"
#include "code/lifted.hpp"
#include "inspect/facts.hpp"
#include "inspect/inspect.hpp"
#include "ir/describe.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::inspect {
namespace {

using core::cat;
using ir::Id;

class Explainer {
 public:
  explicit Explainer(const ir::Plan& written)
      : recording_(*written.recording),
        schedules_(essential_schedules(written)),
        reasons_(recording_),
        numbers_(recording_.nodes.size()) {}

  std::string nodes() {
    const std::string list = scope(0, "  ");
    return cat("Graph of ", core::counted(count_, "node"), " and ",
               core::counted(order::count_edges(schedules_), "edge"), '\n', list);
  }

  [[nodiscard]] std::string merges(const ir::Plan& optimized) const {
    std::string text;
    for (const ir::Step& step : optimized.schedules | std::views::join) {
      if (step.members.size() < 2) continue;
      text += cat("  merged (", step_kind(recording_, step), "): ",
                  core::join(step.members, ", ", [&](Id node) { return cat('#', numbers_[node]); }),
                  '\n');
    }
    return text;
  }

  [[nodiscard]] std::string checks(const ir::Plan& written, const ir::Plan& optimized,
                                   const optimize::Goal& goal) const {
    const check::Outlook outlook = check::outlook(written, goal.gpu);
    std::string text = outlook.mistakes > 0 ? "Mistakes can be proved: check() names them\n" : "";
    if (!outlook.gaps.empty()) text += "Not fully checked by check()\n" + gaps(outlook.gaps);
    text +=
        "check() may run only the first, second and last block of a kernel, so it can miss a race "
        "in the "
        "others; and it looks for nothing inside a transform's lambda\n";
    if (!optimized.guards) return text;
    const check::Gaps unguarded = check::gaps_in_guards(optimized);
    return cat(text, "Bounds are checked as it runs",
               goal.checks_bounds ? "" : " (HOLDFAST_CHECK_BOUNDS=1)",
               ", so kernels are not fused, tiled or overlapped\n",
               unguarded.empty() ? "" : "Not fully checked as it runs\n", gaps(unguarded));
  }

 private:
  /// A line for each kernel and reason.
  [[nodiscard]] std::string gaps(const check::Gaps& all) const {
    std::map<std::pair<std::string, std::string_view>, std::size_t> counts;
    for (const auto& [node, why] : all) ++counts[{recording_.operation(node).title(), why}];
    std::string text;
    for (const auto& [node, why] : all) {
      const std::size_t count = std::exchange(counts[{recording_.operation(node).title(), why}], 0);
      if (count == 0) continue;
      text += cat("  #", numbers_[node], ' ', describe_node(recording_, node),
                  count > 1 ? cat(" and ", count - 1, " more like it") : "", ": ", why, '\n');
    }
    return text;
  }

  std::string scope(Id id, const std::string& indent) {
    const ir::Schedule& steps = schedules_[id];
    std::vector<std::string> names(steps.size());
    std::string text;
    for (Id i = 0; i < steps.size(); ++i) {
      const Id node = steps[i].members.empty() ? ir::none : steps[i].members[0];
      if (node == ir::none) {
        names[i] = cat("join ", ++joins_);
        text += cat(indent, names[i], '\n');
      } else {
        names[i] = cat('#', numbers_[node] = ++count_);
        const std::string facts = details_of(recording_, node);
        text += cat(indent, names[i], ' ', describe_node(recording_, node),
                    facts.empty() ? "" : ": ", facts, '\n');
      }
      for (const Id earlier : steps[i].after) {
        text += cat(indent, "     after ", names[earlier], ": ",
                    reasons_.why(steps[earlier], steps[i]).full, '\n');
      }
      if (node == ir::none) continue;
      for (const ir::Body& body : recording_.operation(node).bodies) {
        text += cat(indent, "     ", body.role, ":\n");
        text += scope(body.scope, indent + "       ");
      }
    }
    return text;
  }

  const ir::Recording& recording_;
  std::vector<ir::Schedule> schedules_;
  Reasons reasons_;
  std::vector<std::size_t> numbers_;  // as printed, for each node
  std::size_t count_ = 0;
  std::size_t joins_ = 0;
};

std::string notes_on_kernels(const ir::Recording& recording, code::Architecture gpu) {
  std::set<std::string> notes;
  for (const ir::Node& node : recording.nodes) {
    const auto launch = node.operation->means<ir::Launch>();
    if (!launch) continue;
    notes.insert(launch->kernel.notes.begin(), launch->kernel.notes.end());
    if (!launch->kernel.notes.empty() || code::has_ptx(launch->kernel, gpu)) continue;
    notes.insert(
        cat("kernels without PTX for this GPU run as they are. If they are yours, compile them "
            "with -arch=sm_",
            gpu, ", which keeps it; -arch=native does not"));
  }
  return core::join(notes, "", [](const std::string& note) { return cat("Note: ", note, '\n'); });
}

std::string memory(const ir::Plan& plan) {
  std::size_t contents = 0;
  std::size_t shared = 0;
  std::size_t watched = 0;
  const std::size_t spare = std::reduce(plan.spares.begin(), plan.spares.end());
  std::string ports;
  for (Id id = 0; id < plan.recording->buffers.size(); ++id) {
    const ir::Buffer& buffer = plan.recording->buffers[id];
    if (buffer.initial) contents += buffer.bytes;
    if (buffer.origin) shared += buffer.bytes;
    if (buffer.imported && !buffer.imported->watches.empty()) ++watched;
    if (buffer.storage == ir::Storage::port) {
      ports += cat("  to bind: ", describe(*plan.recording, plan.recording->whole(id)), ", ",
                   buffer.window ? "at most " : "", core::byte_size(buffer.bytes), '\n');
    }
  }
  return cat("Memory\n  each exec owns ", core::byte_size(plan.layout.device_bytes),
             " on the device and ", core::byte_size(plan.layout.host_bytes), " pinned\n",
             plan.layout.scratch_bytes > 0
                 ? cat("  of that, an arena can hold ", core::byte_size(plan.layout.scratch_bytes),
                       " of scratch\n")
                 : "",
             spare > 0 ? cat("  and ", core::byte_size(spare),
                             " more on the device for tiling, if there is room\n")
                       : "",
             contents > 0
                 ? cat("  the graph holds ", core::byte_size(contents), " of first contents\n")
                 : "",
             shared > 0 ? cat("  all execs share ", core::byte_size(shared), '\n') : "",
             watched > 0 ? cat("  each launch first sees that none of ",
                               core::counted(watched, "allocation"), " was freed\n")
                         : "",
             ports);
}

}  // namespace

std::string explain_passes(const ir::Plan& optimized, const optimize::Goal& goal,
                           std::string_view merges) {
  const auto steps = std::ranges::distance(optimized.schedules | std::views::join);
  return cat(goal.level == optimize::Level::none ? "Not optimised: one CUDA node for each\n"
                                                 : cat("Optimised for sm_", goal.gpu, '\n'),
             core::join(optimized.notes, "",
                        [](const std::string& note) { return cat("  ", note, '\n'); }),
             merges, "  result: ", core::counted(static_cast<std::size_t>(steps), "step"), " and ",
             core::counted(order::count_edges(optimized.schedules), "edge"), '\n');
}

std::string explain(const ir::Plan& written, const ir::Plan& optimized,
                    const optimize::Goal& goal) {
  Explainer explainer(written);
  const std::string nodes = explainer.nodes();  // numbers them for the passes
  return nodes + explain_passes(optimized, goal, explainer.merges(optimized)) +
         explainer.checks(written, optimized, goal) + memory(optimized) +
         notes_on_kernels(*written.recording, goal.gpu);
}

}  // namespace holdfast::detail::inspect
