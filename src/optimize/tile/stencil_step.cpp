#include "optimize/tile/stencil_step.hpp"

#include <algorithm>
#include <ranges>

#include "optimize/tile/runs.hpp"

namespace holdfast::detail::optimize {
namespace {

constexpr std::size_t most_steps = 12;
constexpr std::size_t most_distances = 9;  // of one access: each costs a comparison
constexpr analysis::Wide most_elements = 1 << 28U;
constexpr std::string_view far_store = "its threads do not each store to an element of their own";

/// Keeps the step's own stores, and the loads that they or the way to them depend on. All branches
/// go forwards.
void keep_what_is_needed(StencilStep& step, const std::vector<std::size_t>& stores) {
  const analysis::KernelInfo& info = *step.call->kernel;
  const std::vector<kernel::Block>& blocks = info.function->blocks;
  std::vector<bool> are_needed(info.function->types.size());
  const auto need = [&](const kernel::Operand& input) {
    if (input.is_value()) are_needed[input.index] = true;
  };
  step.are_kept.assign(info.accesses.size(), false);
  for (const std::size_t store : stores) step.are_kept[store] = true;
  bool is_on_the_way = false;  // to its last store
  for (const kernel::Block& block : blocks | std::views::reverse) {
    if (is_on_the_way) need(block.end.condition);
    for (const kernel::Edge& edge : block.end.edges) {
      for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
        if (are_needed[blocks[edge.to].parameters[i].id]) need(edge.arguments[i]);
      }
    }
    for (const kernel::Instruction& instruction : block.instructions | std::views::reverse) {
      const analysis::ArgumentAccess* const access = info.access_of(instruction);
      bool is_kept = std::ranges::any_of(instruction.results,
                                         [&](kernel::Value one) { return are_needed[one.id]; });
      if (access != nullptr) {
        const auto place = static_cast<std::size_t>(access - info.accesses.data());
        step.are_kept[place] = is_kept = is_kept || step.are_kept[place];
      }
      if (is_kept) std::ranges::for_each(instruction.inputs, need);
      is_on_the_way = is_on_the_way || is_kept;
    }
  }
  std::vector<std::size_t> loaded;
  for (std::size_t i = 0; i < stores.front(); ++i) {
    const auto& [instruction, arguments, is_ambiguous] = info.accesses[i];
    if (step.are_kept[i]) loaded.insert(loaded.end(), arguments.begin(), arguments.end());
    if (!instruction->opcode.writes) continue;
    for (const std::size_t argument : loaded) step.crossings.emplace(argument, arguments[0]);
  }
}

bool can_be_parted(const analysis::KernelInfo& info) {
  bool can = info.local_bytes == 0 && !info.may_trap;
  for (kernel::BlockId id = 0; id < info.function->blocks.size(); ++id) {
    const kernel::Block& block = info.function->blocks[id];
    for (const kernel::Instruction& one : block.instructions)
      can = can && (one.opcode.is_access() || one.opcode.is_pure());
    for (const kernel::Edge& edge : block.end.edges) can = can && edge.to > id;
  }
  return can;
}

/// A thread that stores nothing has no cell, and is not run.
bool may_trap_without_a_cell(const analysis::Regions& regions) {
  return std::ranges::any_of(regions.all, [](const analysis::Region& region) {
    return region.may_trap && std::ranges::none_of(region.accesses, &analysis::BoxAccess::writes);
  });
}

StencilStep::Use use_in(const StencilStep& step, const analysis::Regions& regions,
                        std::size_t argument) {
  StencilStep::Use use{regions.problem};
  if (std::ranges::any_of(step.call->kernel->accesses, [&](const auto& one) {
        return one.is_ambiguous && one.goes_to(argument);
      }))
    return {"it chooses between this buffer and another"};
  const analysis::KernelInfo& info = *step.call->kernel;
  const auto size = static_cast<analysis::Wide>(*step.call->arguments[argument].buffer_bytes);
  for (const auto& [box, accesses, may_trap] : regions.all) {
    for (const analysis::BoxAccess& access : accesses) {
      const auto place =
          static_cast<std::size_t>(info.access_of(*access.instruction) - info.accesses.data());
      if (!step.are_kept[place]) continue;
      if (!access.offset) return {"its index depends on data"};
      if (use.element_bytes == 0) use.element_bytes = access.bytes;
      const auto index = index_of(access, step.call->grid);
      if (!index || access.bytes != use.element_bytes || access.bytes > 16)
        return {"its accesses differ in size"};
      const auto [low, high] = access.offset->over(box);
      if (access.is_certain && (low < 0 || high + access.bytes > size))
        return {"it goes outside its slice"};
      const std::set<std::int64_t> found =
          distances_between(*index, step.home, box, most_distances);
      if (access.writes && found.size() != 1) return {far_store};
      if (found.empty()) return {"it reads far from the element that its thread stores"};
      if (access.writes && !can_invert(step.home, box)) return {far_store};

      std::set<std::int64_t>& distances = use.distances[place];
      distances.insert(found.begin(), found.end());
      if (distances.size() > most_distances)
        return {"one of its loads goes to too many different neighbours"};
      (access.writes ? use.writes : use.reads) = true;
      if (access.writes) use.stores.push_back({box, *found.begin(), access.is_certain});
    }
  }
  return use;
}

}  // namespace

bool StencilStep::touches(std::size_t argument) const {
  for (std::size_t i = 0; i < are_kept.size(); ++i) {
    if (are_kept[i] && call->kernel->accesses[i].goes_to(argument)) return true;
  }
  return false;
}

const StencilStep::Use& StencilStep::use_of(Calls& calls, std::size_t argument) {
  const auto [entry, fresh] = uses.try_emplace(argument);
  if (fresh) entry->second = use_in(*this, calls.regions(*call, argument), argument);
  return entry->second;
}

StencilSteps stencil_steps_of(Calls& calls, Call& call) {
  if (const std::string_view obstacle = obstacle_to_tiling(call); !obstacle.empty())
    return {obstacle};
  const std::vector<analysis::ArgumentAccess>& accesses = call.kernel->accesses;
  const StencilStep whole{&call, {}, std::vector(accesses.size(), true)};
  StencilSteps steps;
  std::vector<std::vector<std::size_t>> stores;  // of each step
  for (std::size_t place = 0; place < accesses.size(); ++place) {
    if (!accesses[place].instruction->opcode.writes) continue;
    const analysis::Regions& regions = calls.regions(call, accesses[place].arguments[0]);
    if (!regions.problem.empty()) return {regions.problem};
    if (may_trap_without_a_cell(regions))
      return {"an assertion may fail in a thread that stores nothing"};
    const analysis::BoxAccess* const usual = usual_access(regions, accesses[place].instruction);
    if (usual == nullptr) continue;
    const std::optional<analysis::Affine> index = index_of(*usual, call.grid);
    if (!index) return {"where it stores depends on data"};
    const auto [low, high] = index->over(analysis::Box::of(call.grid));
    if (low < -most_elements || high > most_elements) return {"it is too large"};
    const auto gap =
        steps.all.empty()
            ? std::nullopt
            : (*index - steps.all.back().home).fixed_over(analysis::Box::of(call.grid));
    if (!gap || *gap > 4 || *gap < -4) {
      steps.all.emplace_back(whole).home = *index;
      stores.emplace_back();
    }
    stores.back().push_back(place);
  }
  if (steps.all.empty()) return {"it stores nothing"};
  if (steps.all.size() == 1) return steps;
  if (steps.all.size() > most_steps || !can_be_parted(*call.kernel)) return {far_store};
  for (std::size_t i = 0; i < stores.size(); ++i) keep_what_is_needed(steps.all[i], stores[i]);
  return steps;
}

}  // namespace holdfast::detail::optimize
