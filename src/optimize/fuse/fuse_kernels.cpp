// Grows groups along the edges, and then lets groups that are side by side share a launch.
// docs/internals/fusion.md has the method.
#include <algorithm>
#include <numeric>
#include <set>

#include "compile/toolchain/target.hpp"
#include "optimize/fuse/drafts.hpp"
#include "optimize/fuse/launches.hpp"
#include "optimize/fuse/reshape.hpp"
#include "optimize/passes.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::optimize {
namespace {

// Of all the fused kernels of a graph. The assembler takes about two seconds for so many.
constexpr std::size_t most_operations_assembled = 30'000;

/// Has the kernels pinned together that have an edge to one that may be fused.
void pin_neighbours(Calls& calls, const Plan& plan) {
  std::vector<Callee*> callees;
  std::set<const Callee*> seen;
  const auto fusible = [&](const Step& step) {
    const Call* const call = calls.of(step);
    return call != nullptr && call->problem.empty() ? call->callee : nullptr;
  };
  for (const Schedule& steps : plan.schedules) {
    for (const Step& step : steps) {
      if (step.after.empty()) continue;
      const std::array pair{fusible(steps[step.after.back()]), fusible(step)};
      for (Callee* const callee : pair) {
        if (pair[0] != nullptr && pair[1] != nullptr && seen.insert(callee).second)
          callees.push_back(callee);
      }
    }
  }
  calls.pin_all(callees);
}

/// A kernel that names variables can wait for its predecessor only as a kernel of our making, which
/// is told where those are.
bool would_overlap(Calls& calls, const Call& call, const Step& step, Id scope) {
  return scope == 0 && calls.gpu() >= 90 && !step.after.empty() &&
         !call.callee->further.variables.empty() && !cost::fills_the_gpu(call.grid.threads()) &&
         code::summary_of(*call.callee->kernel, calls.gpu())->needs_only_variables;
}

/// Several nodes of which one is a kernel; or one kernel that is better launched anew.
bool is_worth_fusing(Calls& calls, const SharedLaunch& launch, const Schedule& steps, Id scope) {
  if (launch.steps.size() == 1) {
    Call& call = *launch.groups[0].parts()[0].call;
    return launch.groups[0].load().fits() &&
           (reshaping_of(calls, call).pays ||
            would_overlap(calls, call, steps[launch.steps[0]], scope)) &&
           calls.pinned(*call.callee) != nullptr;
  }
  return std::ranges::any_of(launch.groups, [](const FusionGroup& group) {
    return std::ranges::any_of(
        group.parts(), [](const FusionGroup::Part& part) { return !part.call->is_assignment; });
  });
}

struct Candidate {
  Id scope;
  std::vector<Id> steps;
  ir::FusedKernel rewrite;
  const code::KernelPointer* kernel;
};

}  // namespace

bool has_kernels_to_rewrite(const ir::Recording& recording, code::Architecture gpu) {
  const auto computes = [](const ir::Node& node) {
    return node.operation->traits().work == ir::Work::computes;
  };
  return std::ranges::any_of(recording.nodes, computes) && !compile::target_for(gpu).is_ptx;
}

Plan fuse_kernels(Plan plan, Calls& calls) {
  const code::Architecture gpu = calls.gpu();
  const ir::Recording& recording = *plan.recording;
  if (!has_kernels_to_rewrite(recording, gpu)) return plan;

  pin_neighbours(calls, plan);
  Refusals refusals(recording, "fuse kernels");
  const std::vector<std::size_t> mentions = count_mentions(recording);
  FusedKernels kernels;
  std::vector<Candidate> candidates;
  std::size_t operations = 0;
  for (Id scope = 0; scope < plan.schedules.size(); ++scope) {
    for (SharedLaunch& launch : find_launches(calls, refusals, plan.schedules[scope])) {
      if (!is_worth_fusing(calls, launch, plan.schedules[scope], scope)) continue;
      Draft draft = draft_fusion(calls, launch.groups,
                                 scope == 0 ? mentions : std::span<const std::size_t>());
      if (!kernels.contains(draft.plan)) {
        for (const FusionGroup& group : launch.groups) operations += group.load().operations;
        if (operations > most_operations_assembled) continue;
      }
      candidates.push_back(
          {scope, std::move(launch.steps), std::move(draft.kernel),
           &kernels.try_emplace(std::move(draft.plan), NumberedKernel{kernels.size()})
                .first->second.kernel});
    }
  }
  assemble_fused(kernels, gpu);
  for (const auto& [made_from, one] : kernels)
    calls.fusion_plans.emplace(one.kernel.get(), made_from);

  const std::size_t failed =
      std::erase_if(candidates, [](const Candidate& one) { return *one.kernel == nullptr; });
  std::size_t nodes = 0;
  auto candidate = candidates.begin();
  for (Id scope = 0; scope < plan.schedules.size(); ++scope) {
    if (candidate == candidates.end() || candidate->scope != scope) continue;
    Schedule& steps = plan.schedules[scope];
    std::vector<Id> leaders(steps.size());
    std::iota(leaders.begin(), leaders.end(), Id{0});
    for (; candidate != candidates.end() && candidate->scope == scope; ++candidate) {
      std::ranges::sort(candidate->steps);
      for (const Id step : candidate->steps) {
        leaders[step] = candidate->steps[0];
        candidate->rewrite.steps.push_back(
            {.form = steps[step].form, .members = steps[step].members});
        nodes += steps[step].members.size();
      }
      candidate->rewrite.kernel = *candidate->kernel;
      steps[candidate->steps[0]].form =
          Step::Fused{std::make_shared<const ir::FusedKernel>(std::move(candidate->rewrite))};
    }
    order::merge_steps(steps, leaders);
    reduce(steps);
  }
  if (nodes > 0)
    plan.notes.push_back(core::cat("fuse kernels: ", core::counted(nodes, "node"), " became ",
                                   core::counted(candidates.size(), "kernel")));
  if (failed > 0)
    plan.notes.push_back(core::cat("fuse kernels: left ", core::counted(failed, "group"),
                                   " that the assembler refused"));
  if (operations > most_operations_assembled)
    plan.notes.emplace_back("fuse kernels: left the rest, which would take too long to assemble");
  plan.notes.insert(plan.notes.end(), refusals.lines.begin(), refusals.lines.end());
  return plan;
}

}  // namespace holdfast::detail::optimize
