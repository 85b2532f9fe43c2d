#include "inspect/facts.hpp"

#include <algorithm>

#include "core/overloaded.hpp"
#include "optimize/passes.hpp"
#include "plan/access.hpp"
#include "plan/describe.hpp"
#include "plan/values.hpp"

namespace holdfast::inspect {
namespace {

using core::cat;
using plan::Id;

std::string triple(const plan::Geometry::Triple& t) {
  if (t[2] != 1) return cat('(', t[0], ", ", t[1], ", ", t[2], ')');
  return t[1] != 1 ? cat('(', t[0], ", ", t[1], ')') : cat(t[0]);
}

std::string value_text(const plan::Recording& recording, const plan::Operand& operand) {
  if (const auto* value = std::get_if<Value>(&operand)) return core::show(*value);
  const auto* use = std::get_if<plan::ParamUse>(&operand);
  if (use == nullptr) return "a derived value";
  const std::string name = core::printable(path(recording, recording.params[use->param]));
  return cat(name.empty() ? "a param" : name, " = ",
             core::show(recording.initial_values[use->param]));
}

std::string shape_text(const plan::Recording& recording, const plan::Operation& operation) {
  const auto shape = plan::geometry(operation, recording.initial_values);
  if (!shape) return "a derived shape";
  const bool varies = operation.as<plan::KernelLaunch>()->varying != nullptr;
  return cat(
      "grid ", triple(shape->grid), ", block ", triple(shape->block),
      plan::Geometry::volume(shape->cluster) > 1 ? ", cluster " + triple(shape->cluster) : "",
      shape->shared_bytes > 0 ? ", shared " + core::byte_size(shape->shared_bytes) : "",
      shape->cooperative ? ", cooperative" : "", varies ? " at first" : "");
}

Reason hidden_reason(const plan::Conflict& conflict) {
  switch (conflict.later.space) {
    case plan::Access::anything:
      return {"hidden effects",
              cat(conflict.later.writes ? "this node" : "that node",
                  " may touch memory that it does not name; .reads and .writes can say which")};
    case plan::Access::host_order:
      return {"host order", "host nodes keep their written order"};
    case plan::Access::capture_order:
      return {"capture order", "capture nodes keep their written order"};
    case plan::Access::print_order:
      return {"print order", "kernels that print keep their written order"};
    default:
      return {"module variables", "their module has variables that both may use"};
  }
}

}  // namespace

std::string details(const plan::Recording& recording, Id node) {
  const plan::Operation& operation = recording.operation(node);
  const auto target = [&] {
    return cat(brief(recording, operation.view(0)), ", ", core::byte_size(operation.view(0).bytes));
  };
  return core::match(
      operation.kind, [&](const plan::Copy&) { return "to " + target(); },
      [&](const plan::Copy2D& copy) {
        return cat("to ", brief(recording, operation.view(0)), ", ",
                   core::counted(copy.height, "row"), " of ", core::byte_size(copy.width));
      },
      [&](const plan::Fill&) {
        return cat(target(), ", with ", value_text(recording, operation.operands[1]));
      },
      [&](const plan::KernelLaunch&) { return shape_text(recording, operation); },
      [&](const plan::Transform&) { return "to " + target(); },
      [&](const plan::Control& control) {
        return control.form == plan::Control::Form::repeat
                   ? "count: " + value_text(recording, operation.operands[1])
                   : "tests " + brief(recording, operation.view(0));
      },
      [](const auto&) { return std::string(); });
}

const plan::Footprint& Reasons::footprint(Id node) {
  return footprints_.try_emplace(node, recording_, node).first->second;
}

Reason Reasons::why(const plan::Step& earlier, const plan::Step& later) {
  if (earlier.members.empty() || later.members.empty())
    return {"", "many nodes wait for many others here"};
  const Id first = earlier.members[0];
  const Id second = later.members[0];
  const auto conflict = plan::conflict_between(recording_, footprint(first), footprint(second));
  const bool is_stated = std::ranges::binary_search(recording_.nodes[second].after, first);
  if (conflict && conflict->shared.buffer != plan::none) {
    const std::string buffer = brief(recording_, conflict->shared);
    return {buffer, cat(conflict->later.writes ? "writes " : "reads ", buffer, ", which that node ",
                        conflict->earlier.writes ? "wrote" : "read",
                        is_stated ? ", and .after says so" : "")};
  }
  if (is_stated) return {".after", ".after says so"};
  if (conflict && recording_.scopes[recording_.nodes[second].scope].order == Order::inferred) {
    return hidden_reason(*conflict);
  }
  if (recording_.operation(first).as<plan::Control>() != nullptr &&
      recording_.operation(second).as<plan::Control>() != nullptr) {
    return {"one at a time", "branches and loops run one at a time"};
  }
  return {"subgraph", "a subgraph around one of them is ordered so"};
}

std::string role_of_body(const plan::Control& control, std::size_t index) {
  if (control.form == plan::Control::Form::branch) return index == 0 ? "then" : "otherwise";
  return control.form == plan::Control::Form::switch_on ? cat("case ", index) : "body";
}

std::vector<plan::Schedule> essential_schedules(const plan::Plan& plan) {
  std::vector<plan::Schedule> schedules = plan.schedules;
  std::ranges::for_each(schedules, optimize::reduce);
  return schedules;
}

std::string step_kind(const plan::Recording& recording, const plan::Step& step) {
  if (step.members.empty()) return "join";
  if (step.members.size() == 1)
    return std::string(kind_name(recording, recording.operation(step.members[0])));
  return step.form == plan::Step::Form::transfer ? "transfers"
         : step.form == plan::Step::Form::fusion ? "fused"
                                                 : "host";
}

std::string step_name(const plan::Recording& recording, const plan::Step& step) {
  constexpr std::size_t most = 4;
  const auto name = [&](Id node) {
    const plan::Operation& operation = recording.operation(node);
    const std::string given = path(recording, recording.nodes[node]);
    return !given.empty()
               ? given
               : cat(title(recording, operation), " (", core::place(operation.where), ')');
  };
  const std::size_t shown = std::min(step.members.size(), most);
  return core::join(gsl::span(step.members).first(shown), " + ", name) +
         (step.members.size() > shown ? cat(" + ", step.members.size() - shown, " more") : "");
}

}  // namespace holdfast::inspect
