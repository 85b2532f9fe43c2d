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

class UseFinder {
 public:
  UseFinder(const StencilStep& step, std::size_t argument, const Layers& layers,
            const rewrite::Lattice& lattice)
      : step_(step),
        info_(*step.call->kernel),
        argument_(argument),
        layers_(layers),
        lattice_(lattice) {}

  StencilStep::Uses run(const analysis::Regions& regions) && {
    if (!regions.problem.empty()) return {regions.problem};
    if (std::ranges::any_of(info_.accesses, [&](const auto& one) {
          return one.is_ambiguous && one.goes_to(argument_);
        }))
      return {"it chooses between this buffer and another"};
    uses_.of_layers.resize(static_cast<std::size_t>(layers_.count));
    for (const analysis::Region& region : regions.all) {
      for (const analysis::BoxAccess& access : region.accesses) {
        if (const std::string_view problem = add(access, region.box); !problem.empty())
          return {problem};
      }
    }
    return std::move(uses_);
  }

 private:
  /// These return a problem, or nothing.
  std::string_view add(const analysis::BoxAccess& access, const analysis::Box& box) {
    const auto place =
        static_cast<std::size_t>(info_.access_of(*access.instruction) - info_.accesses.data());
    if (!step_.are_kept[place]) return {};
    if (!access.offset) return "its index depends on data";
    if (uses_.element_bytes == 0) uses_.element_bytes = access.bytes;
    const auto index = index_of(access, step_.call->grid);
    if (!index || access.bytes != uses_.element_bytes || access.bytes > 16)
      return "its accesses differ in size";
    const auto [low, high] = access.offset->over(box);
    if (access.is_certain &&
        (low < 0 || high + access.bytes > *step_.call->arguments[argument_].buffer_bytes))
      return "it goes outside its slice";
    const std::optional<Layers::Place> target = layers_.place_of({*index, box});
    if (!target || layer_of_.try_emplace(place, target->layer).first->second != target->layer)
      return "one of its accesses goes to several of the fields in that buffer";
    const std::set<std::int64_t> found =
        distances_between(target->cell, step_.home, box, most_distances);
    if (access.writes && (found.size() != 1 || !can_invert(step_.home, box))) return far_store;
    if (found.empty()) return "it reads far from the element that its thread stores";

    StencilStep::Use& use = uses_.of_layers[target->layer];
    (access.writes ? use.writes : use.reads) = true;
    if (access.writes) use.stores.push_back({box, *found.begin(), access.is_certain});
    return add(use.distances[place], found, box);
  }

  std::string_view add(rewrite::Distances& distances, const std::set<std::int64_t>& found,
                       const analysis::Box& box) const {
    for (const std::int64_t distance : found) {
      const auto straight =
          lattice_.is_torus ? lattice_.straightened(distance, step_.home, box) : distance;
      if (!straight || distances.try_emplace(distance, *straight).first->second != *straight)
        return "its rows do not wrap around";
    }
    return distances.size() > most_distances
               ? "one of its loads goes to too many different neighbours"
               : "";
  }

  const StencilStep& step_;
  const analysis::KernelInfo& info_;
  std::size_t argument_;
  const Layers& layers_;
  const rewrite::Lattice& lattice_;
  std::map<std::size_t, std::size_t> layer_of_;  // each access
  StencilStep::Uses uses_;
};

/// A kernel's stores, each with where most threads make it.
struct Stores {
  std::string_view problem{};
  std::vector<std::size_t> places{};  // among its accesses
  std::vector<Indices> usual{};
  std::vector<std::size_t> bytes{};
};

Stores stores_of(Calls& calls, Call& call) {
  const std::vector<analysis::ArgumentAccess>& accesses = call.kernel->accesses;
  Stores stores;
  for (std::size_t place = 0; place < accesses.size(); ++place) {
    if (!accesses[place].instruction->opcode.writes) continue;
    const analysis::Regions& regions = calls.regions(call, accesses[place].arguments[0]);
    if (!regions.problem.empty()) return {regions.problem};
    if (may_trap_without_a_cell(regions))
      return {"an assertion may fail in a thread that stores nothing"};
    const analysis::Region* const region = usual_region(regions, accesses[place].instruction);
    if (region == nullptr) continue;
    const analysis::BoxAccess& usual = *usual_access(regions, accesses[place].instruction);
    const std::optional<analysis::Affine> index = index_of(usual, call.grid);
    if (!index) return {"where it stores depends on data"};
    const auto [low, high] = index->over(analysis::Box::of(call.grid));
    if (low < -most_elements || high > most_elements) return {"it is too large"};
    stores.places.push_back(place);
    stores.usual.push_back({*index, region->box});
    stores.bytes.push_back(usual.bytes);
  }
  if (stores.places.empty()) stores.problem = "it stores nothing";
  return stores;
}

/// All of it as one step, if it stores to several layers of some array.
std::optional<StencilStep> with_layers(Calls& calls, StencilStep step, const Stores& stores) {
  const Call& call = *step.call;
  const auto argument_of = [&](std::size_t store) {
    return call.kernel->accesses[stores.places[store]].arguments[0];
  };
  std::map<std::size_t, std::vector<Indices>> by_argument;
  for (std::size_t i = 0; i < stores.places.size(); ++i)
    by_argument[argument_of(i)].push_back(stores.usual[i]);
  for (std::size_t i = 0; i < stores.places.size(); ++i) {
    auto own = by_argument.extract(argument_of(i));
    if (!own) continue;
    const auto elements =
        static_cast<std::int64_t>(*call.arguments[own.key()].buffer_bytes / stores.bytes[i]);
    const Layers layers = layers_shown_by(own.mapped(), elements);
    if (layers.count > 1) step.layers[own.key()] = layers;
    if (i == 0) step.home = layers.place_of(stores.usual[0])->cell;
  }
  const auto fits = [&](std::size_t argument) {
    return !step.touches(argument) || step.likely_layers(argument).count == 1 ||
           step.uses_of(calls, argument, step.likely_layers(argument)).problem.empty();
  };
  if (step.layers.empty() ||
      !std::ranges::all_of(std::views::iota(std::size_t{0}, call.arguments.size()), fits))
    return std::nullopt;
  return step;
}

/// A step for each run of stores that are near one another.
StencilSteps parted(const StencilStep& whole, const Stores& stores) {
  StencilSteps steps;
  std::vector<std::vector<std::size_t>> places;  // of each step's stores
  for (std::size_t i = 0; i < stores.places.size(); ++i) {
    const analysis::Affine& index = stores.usual[i].index;
    const auto gap =
        steps.all.empty()
            ? std::nullopt
            : (index - steps.all.back().home).fixed_over(analysis::Box::of(whole.call->grid));
    if (!gap || *gap > 4 || *gap < -4) {
      steps.all.emplace_back(whole).home = index;
      places.emplace_back();
    }
    places.back().push_back(stores.places[i]);
  }
  if (steps.all.size() == 1) return steps;
  if (steps.all.size() > most_steps || !can_be_parted(*whole.call->kernel)) return {far_store};
  for (std::size_t i = 0; i < places.size(); ++i) keep_what_is_needed(steps.all[i], places[i]);
  return steps;
}

}  // namespace

bool StencilStep::touches(std::size_t argument) const {
  for (std::size_t i = 0; i < are_kept.size(); ++i) {
    if (are_kept[i] && call->kernel->accesses[i].goes_to(argument)) return true;
  }
  return false;
}

Layers StencilStep::likely_layers(std::size_t argument) const {
  const auto found = std::ranges::find_if(layers, [&](const auto& stored) {
    return call->kernel->writes[argument] ? stored.first == argument
                                          : call->arguments[stored.first].buffer_bytes ==
                                                call->arguments[argument].buffer_bytes;
  });
  return found != layers.end() ? found->second : Layers{};
}

const StencilStep::Uses& StencilStep::uses_of(Calls& calls, std::size_t argument, const Layers& of,
                                              const rewrite::Lattice& lattice) {
  const auto [entry, fresh] =
      uses.try_emplace({argument, of, lattice.is_torus ? lattice : rewrite::Lattice{}});
  if (fresh)
    entry->second = UseFinder(*this, argument, of, lattice).run(calls.regions(*call, argument));
  return entry->second;
}

StencilSteps stencil_steps_of(Calls& calls, Call& call) {
  StencilStep whole{&call};
  if (std::string_view obstacle = obstacle_to_tiling(call); !obstacle.empty()) {
    const auto [head, tail] =
        may_have_reduction(call) ? calls.halves_of(call) : std::array<Call*, 2>{};
    if (head != nullptr) obstacle = obstacle_to_tiling(*head);
    if (!obstacle.empty()) return {obstacle};
    whole = {head, tail};
  }
  whole.are_kept.assign(whole.call->kernel->accesses.size(), true);
  const Stores stores = stores_of(calls, *whole.call);
  if (!stores.problem.empty()) return {stores.problem};
  if (const auto step = with_layers(calls, whole, stores)) return {{}, {*step}};
  if (whole.tail == nullptr) return parted(whole, stores);
  whole.home = stores.usual[0].index;
  return {{}, {whole}};
}

}  // namespace holdfast::detail::optimize
