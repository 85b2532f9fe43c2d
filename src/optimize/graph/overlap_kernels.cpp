// A programmatic edge lets a kernel be launched before its predecessor ends. That is safe because
// the kernel is rewritten to wait, before its first instruction, until the predecessor has ended
// and its writes can be seen. CUDA promises this only for a plain edge between two kernels, so
// forks, joins, bodies, clusters and cooperative launches are left alone.
#include <algorithm>
#include <set>

#include "compile/builtin.hpp"
#include "core/overloaded.hpp"
#include "core/parallel.hpp"
#include "ir/fused_kernel.hpp"
#include "ir/fusion.hpp"
#include "optimize/graph/late_waits.hpp"
#include "optimize/passes.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::optimize {
namespace {

constexpr std::size_t most_released_in_a_row = 64;

/// A step that is one kernel, which CUDA allows at either end of a programmatic edge.
struct Link {
  const code::Kernel* kernel = nullptr;  // null for any other step
  bool can_lead = false;
  bool can_take_prologue = false;
  std::optional<std::uint64_t> blocks{};  // none if they can change
  bool brief = false;
  bool has_prologue = false;  // already, and takes an argument that says whether to release
  bool is_small = false;      // enough to be launched early
  std::size_t released_in_a_row = 0;
};

Link link_of(const code::Kernel& kernel, std::optional<std::uint64_t> blocks,
             code::Architecture gpu) {
  const analysis::KernelSummary* summary = code::summary_of(kernel, gpu);
  if (summary == nullptr) return {};
  return {&kernel, summary->can_lead, summary->obstacle.empty(), blocks,
          !summary->may_run_long && summary->instructions <= cost::most_brief};
}

Link link_of(const ir::Recording& recording, const Step& step, code::Architecture gpu) {
  using compile::Builtin;
  return core::match(
      step.form,
      [&](Step::Single) {
        const auto launch = recording.operation(step.members[0]).means<ir::Launch>();
        if (!launch ||
            std::get<ir::KernelLaunch>(recording.operation(step.members[0]).kind).extras ||
            launch->shape.constant.cooperative || launch->shape.may_have_clusters())
          return Link{};
        if (launch->shape.varying) return link_of(launch->kernel, std::nullopt, gpu);
        return link_of(launch->kernel, ir::Geometry::volume(launch->shape.constant.grid), gpu);
      },
      [](Step::Join) { return Link{}; }, [](const Step::Tiled&) { return Link{}; },
      [&](Step::Transfers) {
        std::size_t longest = 0;
        for (const Id node : step.members) {
          if (ir::has_window(recording.operation(node).operands))
            return link_of(builtin(Builtin::transfer_120, gpu), std::nullopt, gpu);
          longest = std::max(longest, recording.operation(node).view(0).bytes);
        }
        Link link = link_of(builtin(Builtin::transfer_120, gpu),
                            compile::blocks_for_transfer(longest) * step.members.size(), gpu);
        link.brief = true;  // its loops make one round
        return link;
      },
      [&](const Step::Elementwise& fused) {
        const ir::Fusion& fusion = *fused.fusion;
        if (!fusion.kernel) return Link{};
        return link_of(
            *fusion.kernel,
            fusion.out.window ? std::nullopt : std::optional(fusion.blocks(fusion.count)), gpu);
      },
      [&](const Step::Fused& fused_step) {
        const ir::FusedKernel& fused = *fused_step.rewrite;
        Link link = fused.waits ? Link{.kernel = fused.kernel.get(),
                                       .can_lead = true,
                                       .blocks = fused.shape.grid[0],
                                       .has_prologue = true}
                                : link_of(*fused.kernel, fused.shape.grid[0], gpu);
        link.brief = fused.cost <= cost::most_brief;
        return link;
      },
      [&](Step::Callbacks calls) {
        return calls.polled ? link_of(builtin(Builtin::call_host, gpu), 1, gpu) : Link{};
      });
}

bool is_small(Calls& calls, const Step& step, const Link& link, code::Capacity capacity) {
  if (!link.blocks || *link.blocks > cost::most_early_on_a_multiprocessor *
                                         static_cast<std::uint64_t>(capacity.multiprocessors))
    return false;
  if (*link.blocks <= cost::most_early_of_any_work || step.is<Step::Transfers>()) return true;
  if (const auto* fused_step = std::get_if<Step::Fused>(&step.form))
    return fused_step->rewrite->cost * fused_step->rewrite->shape.block[0] <=
           cost::most_work_of_an_early_block;
  const Call* const call = calls.of(step);
  return call != nullptr && call->is_understood() &&
         call->cost * call->grid.block_size() <= cost::most_work_of_an_early_block;
}

/// Why a kernel is not made to wait for its predecessor, or empty.
std::string obstacle_to_waiting(const Link& link, code::Architecture gpu) {
  if (link.blocks > cost::most_blocks_waiting)
    return core::cat("it has more than ", cost::most_blocks_waiting, " blocks");
  return link.has_prologue
             ? ""
             : link.kernel->code->obstacle(link.kernel->symbol, gpu, rewrite::Prologue::wait);
}

bool is_worth_releasing(const Link& first, const Link& second) {
  if (!first.brief || !first.blocks || !second.blocks ||
      first.released_in_a_row == most_released_in_a_row)
    return false;
  return *second.blocks == 1 ? *first.blocks <= cost::most_blocks_waiting
                             : first.is_small && second.is_small;
}

bool can_release(const Link& first, const Link& second, code::Architecture gpu) {
  return is_worth_releasing(first, second) &&
         (first.has_prologue ||
          first.kernel->code->obstacle(first.kernel->symbol, gpu, rewrite::Prologue::release_wait)
              .empty());
}

/// Has the rewritten modules assembled side by side.
void assemble_all(const Schedule& steps, const std::vector<Link>& links,
                  const std::vector<Id>& candidates, code::Architecture gpu) {
  std::map<std::pair<const code::Code*, rewrite::Prologue>, const code::Kernel*> wanted;
  std::map<rewrite::Prologue, std::vector<const code::Code*>> in_order;
  const auto want = [&](const Link& link, rewrite::Prologue prologue) {
    if (link.can_take_prologue &&
        wanted.try_emplace({link.kernel->code.get(), prologue}, link.kernel).second)
      in_order[prologue].push_back(link.kernel->code.get());
  };
  for (const Id i : candidates) {
    const Link& first = links[steps[i].after[0]];
    if (links[i].blocks <= cost::most_blocks_waiting) want(links[i], rewrite::Prologue::wait);
    if (is_worth_releasing(first, links[i])) want(first, rewrite::Prologue::release_wait);
  }
  for (const auto& [prologue, codes] : in_order)
    code::Code::assemble_together(codes, gpu, prologue);
  const std::vector work(wanted.begin(), wanted.end());
  core::in_parallel(work.size(), [&](std::size_t i) {
    const auto& [variant, kernel] = work[i];
    std::ignore = kernel->code->obstacle(kernel->symbol, gpu, variant.second);
  });
}

}  // namespace

Plan overlap_kernels(Plan plan, Calls& calls, code::Capacity capacity) {
  const code::Architecture gpu = calls.gpu();
  if (gpu < 90) {
    plan.notes.push_back(core::cat("overlap: sm_", gpu, " has no programmatic edges"));
    return plan;
  }
  Schedule& steps = plan.schedules[0];
  const std::vector<Id> successors = order::count_successors(steps);
  std::vector<Link> links(steps.size());
  std::size_t edges = 0;
  std::size_t early = 0;
  constexpr std::size_t most_refusals = 8;
  std::set<std::string> refusals;
  std::vector<Id> candidates;
  for (Id i = 0; i < steps.size(); ++i) {
    links[i] = link_of(*plan.recording, steps[i], gpu);
    links[i].is_small = is_small(calls, steps[i], links[i], capacity);
    if (links[i].kernel != nullptr && !links[i].brief) {  // its loops may be known to be short
      const Call* const call = calls.of(steps[i]);
      links[i].brief = call != nullptr && call->cost <= cost::most_fused;
    }
    if (steps[i].after.size() != 1 || successors[steps[i].after[0]] != 1) continue;
    const Link& first = links[steps[i].after[0]];
    if (first.can_lead && links[i].kernel != nullptr) candidates.push_back(i);
  }
  assemble_all(steps, links, candidates, gpu);
  for (const Id i : candidates) {
    const Link& first = links[steps[i].after[0]];
    Link& second = links[i];
    steps[i].may_overlap = true;
    if (const std::string obstacle = obstacle_to_waiting(second, gpu); !obstacle.empty()) {
      if (refusals.size() < most_refusals) {
        refusals.insert(core::cat("overlap: ", second.kernel->name,
                                  " is launched plainly, because ", obstacle));
      }
      continue;
    }
    Step& previous = steps[steps[i].after[0]];
    previous.chained = steps[i].chained = steps[i].overlaps = true;
    steps[i].prologue = rewrite::Prologue::wait;
    ++edges;
    if (!can_release(first, second, gpu)) continue;
    previous.prologue = rewrite::Prologue::release_wait;
    second.released_in_a_row = first.released_in_a_row + 1;
    ++early;
  }
  plan.notes.push_back(edges == 0
                           ? "overlap: no chain of kernels that can be rewritten"
                           : core::cat("overlap: ", core::counted(edges, "edge"),
                                       " made programmatic, ", early, " of them released early"));
  if (const std::size_t sunk = sink_waits(calls, steps); sunk > 0)
    plan.notes.push_back(core::cat("overlap: ", core::counted(sunk, "kernel"),
                                   sunk == 1 ? " loads" : " load",
                                   " early what nothing in flight writes"));
  plan.notes.insert(plan.notes.end(), refusals.begin(), refusals.end());
  return plan;
}

}  // namespace holdfast::detail::optimize
