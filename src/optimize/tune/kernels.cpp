#include "optimize/tune/kernels.hpp"

#include <gsl/narrow>

#include <algorithm>

#include "compile/rewritten.hpp"
#include "core/parallel.hpp"
#include "optimize/recipes.hpp"
#include "optimize/tune/parts.hpp"

namespace holdfast::detail::optimize {
namespace {

using rewrite::Recipe;

constexpr std::size_t most_kernels = 11;
constexpr std::size_t most_instructions = 3000;  // of all the threads that become one
constexpr unsigned warp = 32;
/// A launch this much larger or smaller than those that were timed runs the usual kernel.
constexpr std::uint64_t leeway = 4;

std::uint64_t blocks_of(const Part::Launch& launch) {
  return ir::Geometry::volume(launch.shape.grid);
}

/// Rows of a grid that are neighbours often load the same lines.
unsigned axis_to_coarsen(const ir::Geometry& shape) {
  constexpr unsigned enough = 32;
  return shape.grid[1] >= enough
             ? 1
             : gsl::narrow<unsigned>(std::ranges::max_element(shape.grid) - shape.grid.begin());
}

/// The most promising first.
std::vector<Recipe> recipes_for(const Part& part, const Goal& goal) {
  const Part::Launch& largest = *std::ranges::max_element(part.launches, {}, blocks_of);
  const auto block = gsl::narrow<unsigned>(ir::Geometry::volume(largest.shape.block));
  const std::uint64_t blocks = blocks_of(largest), threads = blocks * block;
  const auto multiprocessors = static_cast<std::uint64_t>(goal.capacity.multiprocessors);
  std::vector<Recipe> recipes;
  const std::uint64_t least = goal.weighs_parts ? cost::least_threads_coarsened : 0;
  if (part.may_be_reshaped && threads >= least &&
      (part.cost <= cost::most_coarsened || !goal.weighs_parts)) {
    for (const unsigned lanes : {4U, 2U, 8U}) {
      if (lanes * part.size > most_instructions || threads / lanes < least / 2) continue;
      recipes.push_back({.lanes = lanes, .axis = axis_to_coarsen(largest.shape)});
      if (lanes == 4 && (largest.shape.grid[0] >= lanes || !goal.weighs_parts))
        recipes.push_back({.lanes = lanes, .is_wide = true});
    }
  }
  if (part.has_loop) {
    const unsigned ahead = threads >= cost::least_threads_coarsened ? 8 : 32;
    // With a part of a warp, threads whose addresses are far apart get more caches to share.
    for (const unsigned piece : {warp, warp / 4}) {
      if (part.may_be_reshaped && block > piece && block % piece == 0 &&
          blocks < 2 * multiprocessors && threads / piece <= 4 * multiprocessors)
        recipes.push_back({.loads_ahead = ahead, .pieces = block / piece});
    }
    recipes.push_back({.loads_ahead = ahead});
  }
  recipes.emplace_back();
  return recipes;
}

struct Draft {
  const Part* part;
  std::size_t number;  // of the part
  Recipe recipe;
  code::KernelPointer kernel{};
};

void assemble(Draft& draft, code::Architecture gpu) {
  const Part& part = *draft.part;
  const auto attempt = [&] {
    return compile::assemble_kernel(
        RecipeKey::of("specialised", part.origin, part.facts, draft.recipe),
        [&] { return specialised(*part.code(), part.facts, draft.recipe); }, "holdfast_specialised",
        gpu);
  };
  draft.kernel = attempt();
  if (draft.kernel || draft.recipe.pieces == 1) return;
  draft.recipe.loads_ahead = 0;
  draft.kernel = attempt();
}

std::string name_of(const Draft& draft) {
  const auto& [ahead, lanes, axis, is_wide, pieces, waits] = draft.recipe;
  std::vector<std::string> words;
  if (lanes > 1) words.push_back(core::cat(lanes, " threads' work in one"));
  if (is_wide) words.emplace_back("wide accesses");
  if (ahead > 0) words.push_back(core::cat("up to ", ahead, " loads ahead"));
  if (pieces > 1)
    words.push_back(
        core::cat("blocks of ", ir::Geometry::volume(draft.part->facts.block) / pieces));
  return core::cat(draft.part->name, " with ",
                   words.empty() ? "its sizes folded in" : core::join(words, " and "));
}

ir::Alternative alternative_for(const Draft& draft) {
  const Part& part = *draft.part;
  const auto [least, most] = std::ranges::minmax_element(part.launches, {}, blocks_of);
  const auto kernel = std::make_shared<const ir::SpecialisedKernel>(ir::SpecialisedKernel{
      draft.kernel, part.facts.block, part.facts.grid,
      std::max<std::uint64_t>(blocks_of(*least) / leeway, 1), blocks_of(*most) * leeway,
      draft.recipe.lanes, draft.recipe.axis, draft.recipe.pieces, draft.recipe.waits});
  return {draft.number, name_of(draft), [kernel, launches = part.launches](ir::Plan& plan) {
            for (const Part::Launch& launch : launches) {
              ir::Schedule& steps = plan.schedules[launch.scope];
              ir::Step& step = steps[launch.step];
              step.specialised = kernel;
              step.call = launch.call;
              if (kernel->waits && step.may_overlap)
                step.overlaps = step.chained = steps[step.after[0]].chained = true;
            }
          }};
}

/// Coarsening leaves fewer blocks, which may then be few enough to wait.
bool should_wait(const ir::Plan& plan, const Part& part, const Recipe& recipe) {
  const auto step_of = [&](const Part::Launch& launch) -> const ir::Step& {
    return plan.schedules[launch.scope][launch.step];
  };
  return step_of(part.launches[0]).prologue != rewrite::Prologue::none ||
         (recipe.lanes > 1 && std::ranges::any_of(part.launches, [&](const Part::Launch& launch) {
            return step_of(launch).may_overlap &&
                   blocks_of(launch) / recipe.lanes <= cost::most_blocks_waiting;
          }));
}

}  // namespace

std::vector<ir::Alternative> specialised_kernels(const ir::Plan& plan, Calls& calls,
                                                 const Goal& goal, std::size_t first_part) {
  const std::vector<Part> parts = find_busy_parts(plan, calls, goal);
  std::vector<Draft> drafts;
  for (std::size_t rank = 0; rank < most_kernels; ++rank) {
    for (std::size_t i = 0; i < parts.size() && drafts.size() < most_kernels; ++i) {
      std::vector<Recipe> recipes = recipes_for(parts[i], goal);
      if (rank >= recipes.size()) continue;
      recipes[rank].waits = should_wait(plan, parts[i], recipes[rank]);
      drafts.push_back({&parts[i], first_part + i, recipes[rank]});
    }
  }
  std::ranges::stable_sort(drafts, {}, &Draft::number);
  core::in_parallel(drafts.size(), [&](std::size_t i) { assemble(drafts[i], calls.gpu()); });
  std::vector<ir::Alternative> alternatives;
  for (const Draft& draft : drafts) {
    if (draft.kernel) alternatives.push_back(alternative_for(draft));
  }
  return alternatives;
}

}  // namespace holdfast::detail::optimize
