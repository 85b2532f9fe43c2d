// Merges neighbouring transforms and fills, to be generated as one kernel.
#include <algorithm>
#include <map>

#include "compile/toolchain/target.hpp"
#include "ir/fusion.hpp"
#include "optimize/groups.hpp"
#include "optimize/passes.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::optimize {
namespace {

using ir::Access;
using ir::View;

constexpr std::size_t most_argument_bytes = 4000;
// The compiler's time grows faster than a kernel does, and heavy statements gain little.
constexpr std::size_t most_instructions = 4000;
// About what a kernel needs around a statement, and a fused kernel needs only once.
constexpr std::size_t instructions_around = 40;
// A thread loads all its elements first, so more than this would spill from its registers.
constexpr std::size_t most_element_bytes = 512;

struct Group {
  struct Touch {
    Access access;
    const Type* element;
    bool is_scratch;
  };

  bool has_transform = false;
  std::size_t count = 0;
  std::size_t statements = 0;
  std::size_t scalar_bytes = 0;

  compile::Weight weight{};
  std::vector<Touch> touches{};
  const ir::Window* window = nullptr;
  std::optional<int> priority{};
};

/// Whether the node may reach a buffer in some other way than element by element.
bool reaches_further(const ir::Node& node) {
  bool derives_from_buffer = false;
  for (const ir::Derived* derived : ir::derived_in(node.operation->operands)) {
    derives_from_buffer =
        derives_from_buffer || std::ranges::any_of(derived->operands, [](const ir::Operand& one) {
          return std::holds_alternative<View>(one);
        });
  }
  return derives_from_buffer || !node.declared.empty();
}

/// A group of one step. It has no statement unless the step is element-wise.
Group group_of(const ir::Recording& recording, const Step& step) {
  if (!step.is<Step::Single>()) return {};
  const ir::Operation& operation = recording.operation(step.members[0]);
  const auto formula = operation.means<ir::Formula>();
  const bool transforms = formula.has_value();
  if (!transforms && (!operation.means<ir::Assignment>() || is_copy(operation))) return {};
  if (reaches_further(recording.nodes[step.members[0]]) || !operation.stays.empty()) return {};
  const View& out = operation.view(0);
  if (out.bytes == 0 || recording.buffers[out.buffer].space != Space::device ||
      !(transforms || core::fundamental_name(recording.element(out)))) {
    return {};
  }
  // It may be __constant__, which is for a memset to write and not for a kernel.
  if (!transforms && recording.buffers[out.buffer].may_be_variable()) return {};
  Group group{transforms, recording.count(out), 1};
  group.window = out.window.get();
  group.priority = priority_of(recording, step);
  if (formula) {
    group.weight = formula->weight;
    group.weight.instructions -= std::min(group.weight.instructions, instructions_around);
  }
  for (const ir::Operand& operand : operation.operands) {
    const Type& type = recording.type_of(operand);
    if (const auto* view = std::get_if<View>(&operand)) {
      group.touches.push_back({access_of(recording, *view), &type,
                               recording.buffers[view->buffer].storage == ir::Storage::scratch});
    } else {
      group.scalar_bytes += core::round_up(type.size, type.alignment > 8 ? 2 * type.alignment : 8);
    }
  }
  return group;
}

bool same_array(const Group::Touch& a, const Group::Touch& b) {
  return a.access.same_range(b.access) && same_size(a.access.window, b.access.window) &&
         core::same_type(*a.element, *b.element);
}

std::size_t element_bytes(const Group& a, const Group& b) {
  std::size_t bytes = 0;
  for (const Group::Touch& touch : a.touches) bytes += touch.is_scratch ? 0 : touch.element->size;
  for (const Group::Touch& touch : b.touches) {
    const auto is_same = [&](const Group::Touch& other) { return same_array(touch, other); };
    if (!touch.is_scratch && std::ranges::none_of(a.touches, is_same)) bytes += touch.element->size;
  }
  return bytes;
}

/// Each thread keeps to its own elements, so no thread may need what another writes.
bool can_merge(const Group& a, const Group& b) {
  const std::size_t bytes =
      a.scalar_bytes + b.scalar_bytes + (a.touches.size() + b.touches.size()) * sizeof(void*);
  if (a.count != b.count || !same_size(a.window, b.window) || a.priority != b.priority ||
      bytes > most_argument_bytes ||
      a.statements + b.statements > compile::Elementwise::most_statements ||
      a.weight.instructions + b.weight.instructions > most_instructions ||
      element_bytes(a, b) > most_element_bytes) {
    return false;
  }
  return std::ranges::all_of(a.touches, [&](const Group::Touch& x) {
    return std::ranges::all_of(b.touches, [&](const Group::Touch& y) {
      return !x.access.overlaps(y.access) || !(x.access.writes || y.access.writes) ||
             same_array(x, y);
    });
  });
}

class Fuser {
 public:
  Fuser(const ir::Recording& recording, const Schedule& steps)
      : recording_(recording), steps_(steps), growth_(steps), groups_(steps.size()) {}

  /// The leader of each step. Fills with no transform among them stay as they are.
  std::vector<Id> run() {
    growth_.grow([&](Id step) {
      groups_[step] = group_of(recording_, steps_[step]);
      if (groups_[step].statements > 0) grow(step);
      return groups_[step].statements > 0;
    });
    std::vector<Id> leaders(steps_.size());
    for (Id i = 0; i < steps_.size(); ++i)
      leaders[i] = groups_[growth_.leader(i)].has_transform ? growth_.leader(i) : i;
    return leaders;
  }

 private:
  bool may_run_long(Id step) {
    const Group& group = groups_[growth_.leader(step)];
    if (group.statements > 0) return group.weight.may_run_long;
    const std::vector<Id>& members = steps_[step].members;
    return members.empty() || !is_copy(recording_.operation(members[0]));
  }

  void grow(Id step) {
    const std::vector<Id>& after = steps_[step].after;
    const bool waits_for_long_work =
        std::ranges::any_of(after, [&](Id earlier) { return may_run_long(earlier); });
    for (const Id earlier : after) {
      const Id other = growth_.leader(earlier);
      if (other == step || !growth_.is_open(other) || !can_merge(groups_[other], groups_[step]))
        continue;
      const std::size_t edges_here = growth_.edges_between(other, step);
      // Long work must not wait for more than it did, nor be waited for by more.
      if (groups_[other].weight.may_run_long) {
        if (edges_here != after.size()) continue;
      } else if (growth_.edges_out(other) > edges_here &&
                 (waits_for_long_work || groups_[step].weight.may_run_long)) {
        continue;
      }

      absorb(step, other);
    }
    if (groups_[step].statements > 1 || groups_[step].weight.may_run_long) return;
    const auto [sibling, first] = siblings_.try_emplace({groups_[step].count, after}, step);
    if (!first && growth_.leader(sibling->second) == sibling->second &&
        growth_.is_open(sibling->second) && can_merge(groups_[sibling->second], groups_[step])) {
      absorb(step, sibling->second);
    }
    sibling->second = step;
  }

  void absorb(Id step, Id other) {
    Group merged = std::exchange(groups_[other], {});
    const Group& added = groups_[step];
    merged.has_transform = merged.has_transform || added.has_transform;
    merged.statements += added.statements;
    merged.scalar_bytes += added.scalar_bytes;

    merged.weight = {merged.weight.instructions + added.weight.instructions,
                     merged.weight.may_run_long || added.weight.may_run_long};
    for (const Group::Touch& touch : added.touches) {
      const auto known = std::ranges::find_if(
          merged.touches, [&](const auto& one) { return same_array(one, touch); });
      if (known == merged.touches.end()) {
        merged.touches.push_back(touch);
      } else if (touch.access.writes) {
        known->access.writes = true;
      }
    }
    groups_[step] = std::move(merged);
    growth_.take_in(step, other);
  }

  const ir::Recording& recording_;
  const Schedule& steps_;
  Groups growth_;
  std::vector<Group> groups_;  // at their leaders
  std::map<std::pair<std::size_t, std::vector<Id>>, Id> siblings_;
};

}  // namespace

Plan fuse_elementwise(Plan plan, code::Architecture gpu) {
  const ir::Recording& recording = *plan.recording;
  const auto is_transform = [](const ir::Node& node) {
    return node.operation->means<ir::Formula>().has_value();
  };
  if (std::ranges::none_of(recording.nodes, is_transform)) return plan;
  if (compile::target_for(gpu).is_ptx) {
    plan.notes.emplace_back("fuse: skipped, because this GPU is newer than NVRTC");
    return plan;
  }

  std::size_t nodes = 0;
  std::size_t kernels = 0;
  for (Schedule& steps : plan.schedules) {
    order::merge_steps(steps, Fuser(recording, steps).run());
    for (Step& step : steps) {
      if (!step.is<Step::Single>() || step.members.size() < 2) continue;
      step.form = Step::Elementwise{};
      nodes += step.members.size();
      ++kernels;
    }
    reduce(steps);
  }
  plan.notes.push_back(kernels == 0 ? "fuse: no transform has a neighbour that it can join"
                                    : core::cat("fuse: ", nodes, " element-wise nodes became ",
                                                core::counted(kernels, "kernel")));
  return plan;
}

}  // namespace holdfast::detail::optimize
