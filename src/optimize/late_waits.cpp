#include "optimize/late_waits.hpp"

#include <algorithm>

#include "compile/weld.hpp"
#include "ir/weld.hpp"
#include "optimize/passes.hpp"
#include "ptx/late_wait.hpp"

namespace holdfast::detail::optimize {
namespace {

constexpr std::size_t most_late_kernels = 12;

void add_writes(Calls& calls, const Step& step, std::vector<ir::Access>& writes) {
  if (const auto* welded = std::get_if<Step::Welded>(&step.form)) {
    for (const Step& part : welded->weld->steps) add_writes(calls, part, writes);
    return;
  }
  if (step.is<Step::Transfers>()) {
    for (const Id node : step.members) writes.push_back(calls.access(calls.view(node, 0)));
    return;
  }
  const Call* const call = calls.of(step);
  if (call == nullptr || !call->is_understood()) {
    writes.push_back({.space = ir::Access::anything});
    return;
  }
  for (std::size_t i = 0; i < call->arguments.size(); ++i) {
    if (call->callee->origins.writes[i]) writes.push_back(calls.access(step.members[0], *call, i));
  }
}

/// What the step, or one that may still run beside it, may write.
std::vector<ir::Access> writes_in_flight(Calls& calls, const Schedule& steps, const Step& last) {
  std::vector<ir::Access> writes;
  add_writes(calls, last, writes);
  for (const Step* step = &last; step->overlaps;) {
    step = &steps[step->after[0]];
    add_writes(calls, *step, writes);
    // Any other has waited for all before it by the time that its successor starts.
    if (step->prologue != ptx::Prologue::release_wait) break;
  }
  return writes;
}

std::vector<ir::Operand> arguments_of(Calls& calls, const Step& step) {
  const auto* welded = std::get_if<Step::Welded>(&step.form);
  if (welded == nullptr) {
    const auto first = calls.operands(step.members[0]).begin();
    return {first, first + std::ssize(calls.of(step)->arguments)};
  }
  std::vector<ir::Operand> arguments(2);
  for (const ir::Slot& slot : welded->weld->slots) arguments.push_back(slot.operand);
  return arguments;
}

code::KernelPointer make_late(Calls& calls, Callee& callee, const std::vector<bool>& are_settled,
                              bool releases) {
  // Pinning costs an assembly, so look first.
  if (!callee.problem.empty() ||
      !with_late_wait(callee.listing, callee.origins, are_settled, releases))
    return nullptr;
  const Callee::Pinned* pinned = calls.pin(callee);
  auto kernel = pinned != nullptr
                    ? with_late_wait(pinned->listing, pinned->origins, are_settled, releases)
                    : std::nullopt;
  if (!kernel) return nullptr;
  ptx::Module module;
  for (const ptx::Declaration* variable : pinned->listing.variables)
    module.items.emplace_back(*variable);
  module.items.emplace_back(std::move(*kernel));
  return compile::assemble_kernel(print(module), callee.kernel->symbol, calls.gpu());
}

}  // namespace

std::size_t sink_waits(Calls& calls, Schedule& steps) {
  std::map<std::tuple<const Callee*, std::vector<bool>, bool>, code::KernelPointer> kernels;
  std::size_t sunk = 0;
  for (Step& step : steps) {
    if (!step.overlaps || steps[step.after[0]].prologue != ptx::Prologue::release_wait) continue;
    const auto* welded = std::get_if<Step::Welded>(&step.form);
    const Call* const call = calls.of(step);
    if (welded == nullptr && (call == nullptr || !call->is_understood())) continue;

    const std::vector<ir::Access> writes = writes_in_flight(calls, steps, step);
    std::vector<bool> are_buffers;
    std::vector<bool> are_settled;
    for (const ir::Operand& argument : arguments_of(calls, step)) {
      const auto* view = std::get_if<ir::View>(&argument);
      are_buffers.push_back(view != nullptr);
      are_settled.push_back(
          view != nullptr && std::ranges::none_of(writes, [&](const ir::Access& write) {
            return write.space == ir::Access::anything || write.overlaps(calls.access(*view));
          }));
    }
    if (std::ranges::count(are_settled, true) == 0) continue;

    Callee& callee =
        welded != nullptr ? calls.callee_of(*welded->weld->kernel, are_buffers) : *call->callee;
    const bool releases = step.prologue == ptx::Prologue::release_wait;
    const auto [entry, fresh] = kernels.try_emplace({&callee, are_settled, releases});
    if (fresh && kernels.size() <= most_late_kernels)
      entry->second = make_late(calls, callee, are_settled, releases);
    step.late = entry->second;
    sunk += step.late ? 1U : 0U;
  }
  return sunk;
}

}  // namespace holdfast::detail::optimize
