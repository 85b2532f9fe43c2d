// Finds runs of stencil steps, and loops that are one, and gives each a few launches on tiles.
// docs/internals/tiles.md has the method.
#include <algorithm>

#include "compile/rewritten.hpp"
#include "core/parallel.hpp"
#include "ir/describe.hpp"
#include "optimize/passes.hpp"
#include "optimize/recipes.hpp"
#include "optimize/slots.hpp"
#include "optimize/tile/find_chains.hpp"
#include "optimize/tile/runs.hpp"
#include "optimize/tile/tilings.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::optimize {
namespace {

// Two launches take the place of fewer than these.
constexpr std::size_t least_reaching = 4;
// For a count that is derived, and at least for one that is a param.
constexpr std::uint64_t likely_rounds = 16;
constexpr std::size_t most_tiled_kernels = 16;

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
  using Text = std::variant<rewrite::Tiles, rewrite::Tails>;
  using Kernels = std::map<Text, code::KernelPointer>;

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

  [[nodiscard]] code::KernelPointer kernel_for(const rewrite::Tiles& tiles) const {
    return compile::assemble_kernel(
        RecipeKey::of("tiles", tiles), [&] { return tiled(tiles); }, "holdfast_tiled", goal_.gpu);
  }
  [[nodiscard]] code::KernelPointer kernel_for(const rewrite::Tails& tails) const {
    return compile::assemble_kernel(
        RecipeKey::of("tails", tails), [&] { return side_by_side(tails); }, "holdfast_reductions",
        goal_.gpu);
  }

  bool assemble(TilingDraft& draft) {
    std::vector<std::pair<ir::Tiling::Kernel*, Kernels::iterator>> all;
    std::vector<Kernels::iterator> fresh;
    const auto add = [&](ir::Tiling::Kernel& launch, Text text) {
      const auto [entry, is_new] = kernels_.try_emplace(std::move(text));
      all.emplace_back(&launch, entry);
      if (is_new) fresh.push_back(entry);
    };
    for (std::size_t i = 0, tail = 0; i < draft.texts.size(); ++i) {
      add(draft.tiling.launches[i], draft.texts[i]);
      for (ir::Tiling::Kernel& launch : draft.tiling.launches[i].tails)
        add(launch, draft.tails[tail++]);
    }
    if (kernels_.size() <= most_tiled_kernels) {
      core::in_parallel(fresh.size(), [&](std::size_t i) {
        fresh[i]->second =
            std::visit([&](const auto& text) { return kernel_for(text); }, fresh[i]->first);
      });
    }
    for (const auto& [launch, entry] : all) launch->kernel = entry->second;
    return std::ranges::all_of(all, [](const auto& one) { return one.first->kernel != nullptr; });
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
      if (std::ranges::none_of(draft.tiling.launches, [&](const ir::Tiling::Launch& launch) {
            return spills(*launch.kernel, goal_.gpu, draft.local_bytes);
          }))
        return draft;
      limits.cells_in_a_thread = draft.texts[0].cells() / draft.texts[0].block / 2;
    }
    return {"they need too many registers"};
  }

  /// The shapes and params that the proof rests on.
  void note_assumptions(ir::Tiling& tiling, const FoundChain& found, const Schedule& steps) {
    for (std::size_t i = 0; i < found.steps.size(); ++i) {
      const Step& step = steps[found.steps[i]];
      tiling.steps.push_back({.form = step.form, .members = step.members});
      add_assumptions(calls_, tiling, step.members[0], *calls_.of(step, found.params[i]));
    }
    for (const StencilChain::Part& part : found.chain.parts()) {
      Call& call = *part.step->call;
      for (std::size_t i = 0; i < call.arguments.size(); ++i) {
        if (part.arrays[i] || call.kernel->writes[i])
          assume_params(calls_, tiling, part.node, call, i);
        if (Call* const tail = part.step->tail; tail != nullptr && tail->touches(i))
          assume_params(calls_, tiling, part.node, *tail, i);
      }
    }
  }

  std::shared_ptr<const ir::Tiling> tile(const FoundChain& found, const Schedule& steps,
                                         std::optional<std::uint64_t> repeats, Id scope) {
    const auto is_shared = [&](const StencilChain::Field& field) {
      return !repeats && may_be_written_meanwhile(calls_, scope, steps, found.steps, field.view);
    };
    TilingDraft draft = std::ranges::any_of(found.chain.fields(), is_shared)
                            ? TilingDraft{written_meanwhile}
                            : assembled(found.chain.wrapped(calls_), repeats, scope);
    const std::string subject =
        core::cat(repeats ? "a body of " : "", core::counted(found.steps.size(), "node"), " from ",
                  describe_node(recording_, found.chain.parts()[0].node));
    if (!draft.problem.empty()) {
      note(core::cat("left ", subject, ": ", draft.problem));
      return nullptr;
    }
    ir::Tiling& tiling = draft.tiling;
    note_assumptions(tiling, found, steps);
    for (const StencilChain::Field& field : found.chain.fields())
      tiling.fields.push_back(spares_.add(calls_, plan_, field.view));
    if (!draft.tails.empty()) {
      tiling.handover = plan_.spares.size();
      plan_.spares.push_back(std::max<std::size_t>(draft.handover_bytes, 1));
    }
    const rewrite::Tiles& text = draft.texts.back();
    note(core::cat(
        subject,
        repeats ? core::cat(" runs up to ", core::counted(tiling.depth, "round"), " a launch")
                : core::cat(" became ", draft.texts.size(), " launches"),
        ", on tiles of ", core::join(std::span(text.tile).first(text.lattice.axes), " x "),
        draft.tails.empty() ? "" : core::cat(", and ", draft.tails.size(), " for their reductions"),
        assumed_params(recording_, tiling)));
    return std::make_shared<const ir::Tiling>(std::move(tiling));
  }

  Plan& plan_;
  const ir::Recording& recording_;
  Calls& calls_;
  const Goal& goal_;
  ChainFinder finder_;
  std::vector<bool> are_tiled_;  // for each scope, whether its loop is
  Kernels kernels_;
  Spares spares_;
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
            core::cat("tile stencils: ", launch->kernel.name, " is not tiled: ", why));
    }
  }
  return plan;
}

Plan tile_stencils(Plan plan, Calls& calls, const Goal& goal) {
  if (has_kernels_to_rewrite(*plan.recording, calls.gpu())) StencilTiler(plan, calls, goal).run();
  return plan;
}

}  // namespace holdfast::detail::optimize
