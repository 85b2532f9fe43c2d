// Finds the rounds of an elimination, and gives each launch several of them.
// docs/internals/tiles.md has the method.
#include <gsl/narrow>

#include <numeric>
#include <ranges>

#include "compile/rewritten.hpp"
#include "ir/describe.hpp"
#include "optimize/passes.hpp"
#include "optimize/recipes.hpp"
#include "optimize/slots.hpp"
#include "optimize/tile/pivot_launches.hpp"
#include "optimize/tile/runs.hpp"
#include "order/schedule.hpp"

namespace holdfast::detail::optimize {
namespace {

constexpr std::size_t least_rounds = 8;
constexpr std::size_t most_parts = 4;
constexpr std::size_t most_failures = 3;  // of the runs that start with one kernel
constexpr std::size_t most_kernels = 8;

class PivotRunTiler {
 public:
  PivotRunTiler(Plan& plan, Calls& calls, const Goal& goal)
      : plan_(plan), recording_(*plan.recording), calls_(calls), goal_(goal) {}

  void tile_scope(Id scope) {
    Schedule& steps = plan_.schedules[scope];
    std::vector<Id> leaders;
    for (const std::vector<Id>& path : paths_in(steps)) {
      for (std::span<const Id> rest = path; rest.size() >= least_rounds;) {
        const std::optional<PivotRun> run = run_at(steps, rest);
        const std::span<const Id> members =
            rest.first(run ? run->rounds().size() * run->rounds()[0].size() : 1);
        rest = rest.subspan(members.size());
        auto tiling = run ? tile(*run, scope, members) : nullptr;
        if (!tiling) continue;
        while (leaders.size() < steps.size()) leaders.push_back(static_cast<Id>(leaders.size()));
        for (const Id step : members) leaders[step] = members[0];
        steps[members[0]].form = Step::Tiled{std::move(tiling)};
      }
    }
    if (leaders.empty()) return;
    order::merge_steps(steps, leaders);
    reduce(steps);
  }

 private:
  /// Null unless it is a launch.
  [[nodiscard]] const code::Kernel* kernel_of(const Step& step) const {
    const auto launch = step.is<Step::Single>()
                            ? recording_.operation(step.members[0]).means<ir::Launch>()
                            : std::nullopt;
    return launch ? &launch->kernel : nullptr;
  }

  /// Launches that follow one another, with no other edge in between.
  [[nodiscard]] std::vector<std::vector<Id>> paths_in(const Schedule& steps) const {
    const std::vector<Id> successors = order::count_successors(steps);
    std::vector<std::vector<Id>> paths;
    std::vector<std::optional<std::size_t>> path_of(steps.size());
    for (Id i = 0; i < steps.size(); ++i) {
      if (kernel_of(steps[i]) == nullptr) continue;
      const std::vector<Id>& after = steps[i].after;
      if (after.size() == 1 && successors[after[0]] == 1 &&
          priority_of(recording_, steps[i]) == priority_of(recording_, steps[after[0]]))
        path_of[i] = path_of[after[0]];
      if (!path_of[i]) path_of[i] = paths.size(), paths.emplace_back();
      paths[*path_of[i]].push_back(i);
    }
    return paths;
  }

  /// Empty if a launch is not understood.
  PivotRun::Round round_of(const Schedule& steps, std::span<const Id> members) {
    PivotRun::Round round;
    for (const Id member : members) {
      const Id node = steps[member].members[0];
      Call* call = calls_.of(node);
      if (call != nullptr && (call->fit != Call::Fit::constant || has_telling_params(calls_, node)))
        call = calls_.of(node, Calls::Params::as_at_first);
      if (call == nullptr || !call->is_understood()) return {};
      round.push_back({node, call});
    }
    return round;
  }

  std::optional<PivotRun> run_at(const Schedule& steps, std::span<const Id> path) {
    const auto name = [&](Id step) { return std::string_view(kernel_of(steps[step])->symbol); };
    std::size_t& failures = failures_[name(path[0])];
    for (std::size_t parts = 1; parts <= most_parts && failures < most_failures; ++parts) {
      const std::size_t length = parts * (least_rounds - 1);
      if (path.size() < parts + length ||
          !std::ranges::equal(path.first(length), path.subspan(parts, length), {}, name, name))
        continue;
      const auto round = [&](std::size_t i) {
        return round_of(steps, path.subspan(i * parts, parts));
      };
      // A pivot moves, so the rounds differ in a number.
      if (std::ranges::equal(round(0), round(1), {}, &PivotRun::Launch::call,
                             &PivotRun::Launch::call))
        break;
      std::optional<PivotRun> run = PivotRun::starting_with(calls_, round(0));
      for (std::size_t i = 1; run && i < path.size() / parts; ++i) {
        PivotRun::Round next = round(i);
        if (next.empty() || !run->add(std::move(next))) break;
      }
      if (run && run->rounds().size() >= least_rounds) return run;
      ++failures;
      break;
    }
    return std::nullopt;
  }

  /// With its bytes of shared memory.
  const std::pair<code::KernelPointer, unsigned>& kernel_for(const rewrite::PivotTiles& tiles) {
    const auto [entry, is_new] = kernels_.try_emplace(tiles);
    auto& [made, shared_bytes] = entry->second;
    if (!is_new) return entry->second;
    const std::string recipe = RecipeKey::of("pivots", tiles);
    made = compile::assemble_kernel(
        recipe, [&] { return tiled(tiles).function; }, "holdfast_tiled", goal_.gpu);
    if (made)
      shared_bytes = gsl::narrow<unsigned>(std::stoul(
          calls_.remembered(recipe, [&] { return std::to_string(tiled(tiles).shared_bytes); })));
    return entry->second;
  }

  /// Why there is no kernel, or nothing.
  std::string_view assemble(const PivotRun& run, Id scope, ir::Tiling& tiling, std::string& size) {
    std::string_view problem = "working out the pivots in each block would cost more than it saves";
    for (rewrite::PivotTiles& tiles : sized_tiles(run, goal_.capacity, goal_.weighs_tiling)) {
      std::size_t local_bytes = 0;
      for (std::size_t i = 0; i < tiles.parts.size(); ++i) {
        Callee& callee = *run.rounds()[0][i].call->callee;
        tiles.parts[i].kernel = calls_.pinned(callee);
        if (tiles.parts[i].kernel == nullptr) return callee.why_unpinned();
        local_bytes += tiles.parts[i].kernel->local_bytes;
      }
      tiles.waits = scope == 0 && goal_.gpu >= 90;
      tiling.launches = launches_of(calls_, run, tiles);
      problem = "they need too many registers or arguments";
      if (tiling.launches.empty()) continue;
      if (!kernels_.contains(tiles) && kernels_.size() == most_kernels)
        return "they would take too long to assemble";
      const auto& [made, shared_bytes] = kernel_for(tiles);
      if (!made) return "the assembler refused them";
      if (spills(*made, goal_.gpu, local_bytes)) continue;
      for (ir::Tiling::Launch& launch : tiling.launches) {
        launch.kernel = made;
        launch.shape = {.grid = {gsl::narrow<unsigned>(tiles.blocks(0) * tiles.blocks(1)), 1, 1},
                        .block = {gsl::narrow<unsigned>(tiles.block), 1, 1},
                        .shared_bytes = shared_bytes};
      }
      tiling.depth = tiles.rounds.size();
      size = core::cat(tiles.core(1), " x ", tiles.core(0));
      return "";
    }
    return problem;
  }

  std::shared_ptr<const ir::Tiling> tile(const PivotRun& run, Id scope,
                                         std::span<const Id> members) {
    const Schedule& steps = plan_.schedules[scope];
    const auto is_shared = [&](const ir::View& field) {
      return may_be_written_meanwhile(calls_, scope, steps, members, field);
    };
    ir::Tiling tiling;
    std::string size;
    const std::string_view problem = std::ranges::any_of(run.fields(), is_shared)
                                         ? written_meanwhile
                                         : assemble(run, scope, tiling, size);
    const std::string subject = core::cat(core::counted(members.size(), "node"), " from ",
                                          describe_node(recording_, run.rounds()[0][0].node));
    if (!problem.empty()) {
      note(core::cat("left ", subject, ": ", problem));
      return nullptr;
    }
    for (const Id step : members)
      tiling.steps.push_back({.form = steps[step].form, .members = steps[step].members});
    for (const PivotRun::Round& round : run.rounds()) {
      for (std::size_t part = 0; part < round.size(); ++part) {
        const auto& [node, call, origin] = round[part];
        add_assumptions(calls_, tiling, node, *call);
        for (std::size_t i = 0; i < call->arguments.size(); ++i) {
          if (run.form().parts[part].fields[i]) assume_params(calls_, tiling, node, *call, i);
        }
      }
    }
    for (const ir::View& field : run.fields())
      tiling.fields.push_back(spares_.add(calls_, plan_, field));
    note(core::cat(subject, " became ", tiling.launches.size(), " launches, on tiles of ", size,
                   " with up to ", tiling.depth, " pivots each",
                   assumed_params(recording_, tiling)));
    return std::make_shared<const ir::Tiling>(std::move(tiling));
  }

  void note(const std::string& text) {
    constexpr std::size_t most = 20;
    if (notes_++ < most) plan_.notes.push_back("tile pivots: " + text);
  }

  Plan& plan_;
  const ir::Recording& recording_;
  Calls& calls_;
  const Goal& goal_;
  std::map<std::string_view, std::size_t> failures_;
  /// With their shared bytes.
  std::map<rewrite::PivotTiles, std::pair<code::KernelPointer, unsigned>> kernels_;
  Spares spares_;
  std::size_t notes_ = 0;
};

}  // namespace

Plan tile_pivots(Plan plan, Calls& calls, const Goal& goal) {
  if (!has_kernels_to_rewrite(*plan.recording, calls.gpu())) return plan;
  PivotRunTiler tiler(plan, calls, goal);
  for (Id scope = 0; scope < plan.schedules.size(); ++scope) tiler.tile_scope(scope);
  return plan;
}

}  // namespace holdfast::detail::optimize
