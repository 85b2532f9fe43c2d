#include "ir/weld.hpp"

#include <algorithm>

#include "lower/nodes.hpp"

namespace holdfast::detail::lower {

void write(Writer& out, const ir::Step::Welded& welded) {
  const ir::Weld& weld = *welded.weld;
  const ir::Recording& recording = out.recording();
  const std::vector<Id>& members = out.step().members;
  const auto operand_of = [&](const ir::Weld::Slot& slot) -> const ir::Operand& {
    return recording.operation(slot.node).operands[slot.operand];
  };
  const auto is_reached = [&](const ir::Weld::Slot& slot) {
    const auto* view = std::get_if<ir::View>(&operand_of(slot));
    return view == nullptr || out.state().place(*view).kernels_reach;
  };
  const cuda::Function& function = out.environment().functions.get(*weld.kernel, out.prologue());
  // Once apart they stay so, lest switching a node back and forth instantiate each time.
  std::set<const ir::Weld*>& apart = out.environment().taken_apart;
  if (apart.contains(&weld) || is_too_heavy(function, weld) ||
      !std::ranges::all_of(weld.slots, is_reached) ||
      !std::ranges::all_of(members, [&](Id node) { return out.is_enabled(node); })) {
    apart.insert(&weld);
    for (const Id node : members) write_node(out, node);
    return;
  }
  ArgumentPack& arguments = out.arguments().put(0U);
  for (const ir::Weld::Slot& slot : weld.slots) {
    const ir::Operation& operation = recording.operation(slot.node);
    if (const auto* view = std::get_if<ir::View>(&operand_of(slot))) {
      arguments.put(out.state().address(*view));
      continue;
    }
    ir::store(out.evaluate(operand_of(slot)), *slot.type, arguments.add(slot.type->size),
              operation.where, [&] {
                const auto launch = operation.means<ir::Launch>();
                return launch ? ir::argument_text(launch->kernel, slot.operand) : operation.title();
              });
  }
  out.chained_kernel(function, weld.shape);
}

}  // namespace holdfast::detail::lower
