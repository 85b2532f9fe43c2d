// Finds runs of stencil steps, and loops that are one, and gives each a few launches on tiles.
// docs/stencils.md has the method.
#include <algorithm>

#include "code/cubin.hpp"
#include "compile/rewritten.hpp"
#include "core/parallel.hpp"
#include "ir/describe.hpp"
#include "kernel/flow.hpp"
#include "optimize/passes.hpp"
#include "optimize/slots.hpp"
#include "optimize/tile/find_chains.hpp"
#include "optimize/tile/tilings.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::optimize {
namespace {

// Two launches take the place of fewer than these.
constexpr std::size_t least_reaching = 4;
// For a count that is derived, and at least for one that is a param.
constexpr std::uint64_t likely_rounds = 16;
constexpr std::size_t most_tiled_kernels = 16;
constexpr std::size_t most_bytes_spilled = 64;

class StencilTiler {
 public:
  StencilTiler(Plan& plan, Calls& calls, const Goal& goal)
      : plan_(plan),
        recording_(*plan.recording),
        calls_(calls),
        goal_(goal),
        finder_(calls),
        are_tiled_(plan.schedules.size()) {}

  void run() && {
    for (Id scope = 0; scope < plan_.schedules.size(); ++scope) tile_loops(scope);
    for (Id scope = 0; scope < plan_.schedules.size(); ++scope) {
      if (!are_tiled_[scope]) tile_chains(scope);
    }
    plan_.notes.insert(plan_.notes.end(), finder_.refusals.lines.begin(),
                       finder_.refusals.lines.end());
  }

 private:
  void tile_loops(Id scope) {
    for (Step& step : plan_.schedules[scope]) {
      const auto repeat = step.is<Step::Single>()
                              ? recording_.operation(step.members[0]).means<ir::Repetition>()
                              : std::nullopt;
      if (!repeat) continue;
      const ir::Operation& loop = recording_.operation(step.members[0]);
      const Value* count = ir::known_value(loop.operands[1], recording_.initial_values);
      std::uint64_t rounds =
          count != nullptr ? ir::count_of(*count, "repeat's count", loop.where) : 0;
      if (!std::holds_alternative<Value>(loop.operands[1]))
        rounds = std::max(rounds, likely_rounds);
      const Id body = loop.bodies.at(0).scope;
      const std::optional<FoundChain> found =
          rounds > 1 ? finder_.whole(plan_.schedules[body]) : std::nullopt;
      if (!found || found->parts_that_reach() * std::min<std::uint64_t>(rounds, least_reaching) <
                        least_reaching)
        continue;
      if (recording_.nodes[found->chain.parts()[0].node].priority != priority_of(recording_, step))
        continue;
      if (auto tiling = tile(*found, plan_.schedules[body], rounds, scope)) {
        step.form = Step::Tiled{std::move(tiling)};
        are_tiled_[body] = true;
      }
    }
  }

  void tile_chains(Id scope) {
    Schedule& steps = plan_.schedules[scope];
    std::vector<Id> leaders;
    for (const FoundChain& found : finder_.chains_in(steps)) {
      auto tiling = found.parts_that_reach() >= least_reaching
                        ? tile(found, steps, std::nullopt, scope)
                        : nullptr;
      if (!tiling) continue;
      while (leaders.size() < steps.size()) leaders.push_back(static_cast<Id>(leaders.size()));
      for (const Id step : found.steps) leaders[step] = found.steps[0];
      steps[found.steps[0]].form = Step::Tiled{std::move(tiling)};
    }
    if (leaders.empty()) return;
    order::merge_steps(steps, leaders);
    reduce(steps);
  }

  void note(const std::string& text) {
    constexpr std::size_t most = 20;
    if (said_.size() < most && said_.insert(text).second)
      plan_.notes.push_back(core::cat("tile stencils: ", text));
  }

  bool assemble(TilingDraft& draft) {
    std::vector<std::pair<const rewrite::Tiles, code::KernelPointer>*> all;
    std::vector<std::pair<const rewrite::Tiles, code::KernelPointer>*> fresh;
    for (const rewrite::Tiles& text : draft.texts) {
      const auto [entry, is_new] = kernels_.try_emplace(text);
      all.push_back(&*entry);
      if (is_new) fresh.push_back(&*entry);
    }
    if (kernels_.size() <= most_tiled_kernels) {
      core::in_parallel(fresh.size(), [&](std::size_t i) {
        fresh[i]->second = kernel::unless_unsupported([&] {
          return compile::assemble_kernel(tiled(fresh[i]->first), "holdfast_tiled", calls_.gpu());
        });
      });
    }
    for (std::size_t i = 0; i < all.size(); ++i) draft.tiling.launches[i].kernel = all[i]->second;
    return std::ranges::all_of(all, [](const auto* entry) { return entry->second != nullptr; });
  }

  /// Tries fewer cells for each thread until the kernels keep them in registers.
  TilingDraft assembled(const StencilChain& chain, std::optional<std::uint64_t> repeats, Id scope) {
    for (TileLimits limits{.capacity = goal_.capacity, .must_gain = goal_.weighs_tiling};
         limits.cells_in_a_thread > 0;) {
      TilingDraft draft =
          draft_tiling(calls_, chain, repeats, limits, scope == 0 && goal_.gpu >= 90);
      if (!draft.problem.empty()) return draft;
      if (!assemble(draft))
        return {kernels_.size() > most_tiled_kernels ? "they would take too long to assemble"
                                                     : "the assembler refused them"};
      const auto spills = [&](const ir::Tiling::Launch& launch) {
        const auto elf = code::read_elf(*launch.kernel->code->binary(goal_.gpu).cubin);
        return elf && code::largest_frame(*elf) > draft.local_bytes + most_bytes_spilled;
      };
      if (std::ranges::none_of(draft.tiling.launches, spills)) return draft;
      limits.cells_in_a_thread = draft.texts[0].cells() / draft.texts[0].block / 2;
    }
    return {"they need too many registers"};
  }

  /// The shapes and params that the proof rests on.
  void note_assumptions(ir::Tiling& tiling, const FoundChain& found, const Schedule& steps) {
    std::set<Id> params;
    for (std::size_t i = 0; i < found.steps.size(); ++i) {
      const Step& step = steps[found.steps[i]];
      tiling.steps.push_back({.form = step.form, .members = step.members});
      add_assumptions(calls_, tiling, step.members[0], *calls_.of(step, found.params[i]));
    }
    for (const StencilChain::Part& part : found.chain.parts()) {
      Call& call = *part.step->call;
      for (std::size_t i = 0; i < call.arguments.size(); ++i) {
        const auto* use = std::get_if<ir::ParamUse>(&calls_.operands(part.node)[i]);
        if (use == nullptr || call.arguments[i].value.empty()) continue;
        for (std::size_t watched = 0; watched < call.arguments.size(); ++watched) {
          if ((part.fields[watched] || call.kernel->writes[watched]) &&
              Calls::depends_on(call, watched, i))
            params.insert(use->param);
        }
      }
    }
    tiling.params.assign(params.begin(), params.end());
  }

  std::shared_ptr<const ir::Tiling> tile(const FoundChain& found, const Schedule& steps,
                                         std::optional<std::uint64_t> repeats, Id scope) {
    TilingDraft draft = assembled(found.chain, repeats, scope);
    const std::string subject =
        core::cat(repeats ? "a body of " : "", core::counted(found.steps.size(), "node"), " from ",
                  describe_node(recording_, found.chain.parts()[0].node));
    if (!draft.problem.empty()) {
      note(core::cat("left ", subject, ": ", draft.problem));
      return nullptr;
    }
    ir::Tiling& tiling = draft.tiling;
    note_assumptions(tiling, found, steps);
    // Two runs that write one field are in order, so they can share its spare.
    for (const StencilChain::Field& field : found.chain.fields()) {
      const auto [spare, is_new] = spares_.try_emplace(
          {field.access.space, field.access.begin, field.view.bytes}, plan_.spares.size());
      if (is_new) plan_.spares.push_back(field.view.bytes);
      tiling.fields.push_back({field.view, spare->second});
    }
    const rewrite::Tiles& text = draft.texts.back();
    note(core::cat(
        subject,
        repeats ? core::cat(" runs up to ", core::counted(tiling.depth, "round"), " a launch")
                : core::cat(" became ", draft.texts.size(), " launches"),
        ", on tiles of ", core::join(std::span(text.tile).first(text.lattice.axes), " x "),
        core::join(tiling.params, "", [&](Id param) {
          return core::cat(", while ", value_text(recording_, ir::ParamUse{param}));
        })));
    return std::make_shared<const ir::Tiling>(std::move(tiling));
  }

  Plan& plan_;
  const ir::Recording& recording_;
  Calls& calls_;
  const Goal& goal_;
  ChainFinder finder_;
  std::vector<bool> are_tiled_;  // for each scope, whether its loop is
  std::map<rewrite::Tiles, code::KernelPointer> kernels_;
  std::map<std::array<std::uint64_t, 3>, std::size_t> spares_;
  std::set<std::string> said_;
};

}  // namespace

Plan explain_untiled(Plan plan, Calls& calls) {
  constexpr std::size_t most_said = 8;
  if (!has_kernels_to_rewrite(*plan.recording, calls.gpu())) return plan;
  ChainFinder finder(calls);
  std::map<std::string_view, std::size_t> counts;
  std::size_t said = 0;
  for (Id scope = 0; scope < plan.schedules.size(); ++scope) {
    for (const Step& step : plan.schedules[scope]) {
      const auto launch = step.is<Step::Single>()
                              ? plan.recording->operation(step.members[0]).means<ir::Launch>()
                              : std::nullopt;
      if (!launch || (scope == 0 && step.after.empty())) continue;
      std::size_t& count = counts[launch->kernel.symbol];
      if (count >= least_reaching - 1) continue;
      count += scope == 0 ? 1 : least_reaching;  // a body's kernel may run any number of times
      if (count < least_reaching - 1) continue;
      const std::string_view why = finder.why_it_starts_none(step);
      if (!why.empty() && said++ < most_said)
        plan.notes.push_back(
            core::cat("tile stencils: ", launch->kernel.name, " starts no run: ", why));
    }
  }
  return plan;
}

Plan tile_stencils(Plan plan, Calls& calls, const Goal& goal) {
  if (has_kernels_to_rewrite(*plan.recording, calls.gpu())) StencilTiler(plan, calls, goal).run();
  return plan;
}

}  // namespace holdfast::detail::optimize
