#include "optimize/graph/late_waits.hpp"

#include <algorithm>

#include "compile/rewritten.hpp"
#include "ir/fused_kernel.hpp"
#include "kernel/flow.hpp"
#include "optimize/passes.hpp"
#include "optimize/recipes.hpp"
#include "rewrite/late_wait.hpp"

namespace holdfast::detail::optimize {
namespace {

constexpr std::size_t most_late_kernels = 12;

void add_writes(Calls& calls, const Step& step, std::vector<ir::Access>& writes) {
  if (const auto* fused_step = std::get_if<Step::Fused>(&step.form)) {
    for (const Step& part : fused_step->rewrite->steps) add_writes(calls, part, writes);
    return;
  }
  if (step.is<Step::Transfers>()) {
    for (const Id node : step.members) writes.push_back(calls.access(*calls.view(node, 0)));
    return;
  }
  const Call* const call = calls.of(step);
  // Where the pointers of a struct go is only a guess, unless its kernel runs fused.
  if (call == nullptr || !call->is_understood() || !call->callee->further.fields.empty()) {
    writes.push_back({.space = ir::Access::anything});
    return;
  }
  for (std::size_t i = 0; i < call->arguments.size(); ++i) {
    if (call->kernel->writes[i]) writes.push_back(calls.access(step.members[0], *call, i));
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
    if (step->prologue != rewrite::Prologue::release_wait) break;
  }
  return writes;
}

std::vector<ir::Operand> arguments_of(Calls& calls, const Step& step) {
  const auto* fused_step = std::get_if<Step::Fused>(&step.form);
  if (fused_step == nullptr) {
    const auto first = calls.operands(step.members[0]).begin();
    return {first, first + std::ssize(calls.of(step)->arguments)};
  }
  std::vector<ir::Operand> arguments(2);
  for (const ir::Slot& slot : fused_step->rewrite->slots) arguments.push_back(slot.operand);
  return arguments;
}

kernel::Function late(const analysis::KernelInfo& kernel, const std::vector<bool>& are_settled,
                      bool releases) {
  auto made = kernel.obstacle.empty() ? rewrite::with_late_wait(kernel, are_settled, releases)
                                      : std::nullopt;
  return made ? std::move(*made) : throw kernel::Unsupported{"no load can go before its wait"};
}

code::KernelPointer made_late(Calls& calls, Callee& callee, const std::vector<bool>& are_settled,
                              bool releases) {
  // Pinning costs an assembly, so look first.
  const bool is_worth_it = kernel::unless_unsupported(
      [&] { return rewrite::with_late_wait(*callee.info, are_settled, releases).has_value(); });
  const analysis::KernelInfo* pinned = is_worth_it ? calls.pinned(callee) : nullptr;
  if (pinned == nullptr) return nullptr;
  return compile::assemble_kernel(
      RecipeKey::of("late", pinned, are_settled, releases),
      [&] { return late(*pinned, are_settled, releases); }, callee.kernel->symbol, calls.gpu());
}

code::KernelPointer made_late(Calls& calls, const code::Kernel& kernel,
                              const std::vector<bool>& are_buffers,
                              const std::vector<bool>& are_settled, bool releases) {
  rewrite::FusionPlan plan = calls.fusion_plans.at(&kernel);
  plan.waits = false;
  const auto write = [&] {
    return late({std::make_shared<const kernel::Function>(fused(plan)), are_buffers}, are_settled,
                releases);
  };
  return compile::assemble_kernel(
      RecipeKey::of("fused and late", plan, are_buffers, are_settled, releases), write,
      kernel.symbol, calls.gpu());
}

}  // namespace

std::size_t sink_waits(Calls& calls, Schedule& steps) {
  std::map<std::tuple<const void*, std::vector<bool>, bool>, code::KernelPointer> kernels;
  std::size_t sunk = 0;
  for (Step& step : steps) {
    if (!step.overlaps || steps[step.after[0]].prologue != rewrite::Prologue::release_wait)
      continue;
    const auto* fused_step = std::get_if<Step::Fused>(&step.form);
    const Call* const call = calls.of(step);
    if (fused_step == nullptr &&
        (call == nullptr || !call->is_understood() || !call->callee->is_as_written))
      continue;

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

    const code::Kernel* const made =
        fused_step != nullptr ? fused_step->rewrite->kernel.get() : nullptr;
    const bool releases = step.prologue == rewrite::Prologue::release_wait;
    const auto [entry, fresh] = kernels.try_emplace(
        {made != nullptr ? static_cast<const void*>(made) : call->callee, are_settled, releases});
    if (fresh && kernels.size() <= most_late_kernels)
      entry->second = made != nullptr ? made_late(calls, *made, are_buffers, are_settled, releases)
                                      : made_late(calls, *call->callee, are_settled, releases);
    step.late = entry->second;
    sunk += step.late ? 1U : 0U;
  }
  return sunk;
}

}  // namespace holdfast::detail::optimize
