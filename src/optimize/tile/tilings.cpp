#include "optimize/tile/tilings.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <cmath>
#include <utility>

#include "optimize/slots.hpp"
#include "optimize/tile/halos.hpp"
#include "optimize/tile/runs.hpp"
#include "optimize/tile/tail_launches.hpp"

namespace holdfast::detail::optimize {
namespace {

using RunParts = std::span<const StencilChain::Part>;

/// How many parts a round has: the fewest after which the same kernels come again, or else 1.
std::size_t period_of(RunParts parts) {
  const auto callee = [](const StencilChain::Part& part) { return part.step->call->callee; };
  const auto is_same = [&](const StencilChain::Part& a, const StencilChain::Part& b) {
    return callee(a) == callee(b) && a.step->home == b.step->home;
  };
  for (std::size_t period = 1; period <= 32 && 2 * period <= parts.size(); ++period) {
    if (std::ranges::equal(parts.first(parts.size() - period), parts.subspan(period), is_same))
      return period;
  }
  return 1;
}

class TilingDrafter {
 public:
  TilingDrafter(Calls& calls, const StencilChain& chain, std::optional<std::uint64_t> repeats)
      : calls_(calls),
        chain_(chain),
        repeats_(repeats),
        round_(repeats ? chain.parts().size() : period_of(chain.parts())),
        changed_(changed_cells(chain)),
        live_(live_fields(chain, changed_)),
        domain_(changed_[0]),
        tails_(calls) {
    for (const rewrite::Cuboid& cells : changed_) domain_.cover(cells);
    // A thread hands over in the block that has its own cell.
    for (const StencilChain::Part& part : chain.parts()) {
      if (part.step->tail == nullptr) continue;
      has_tails_ = true;
      for_each_use(part, [&](std::size_t, const StencilStep::Use& use) {
        for (const StencilStep::Use::Store& store : use.stores)
          domain_.cover(chain.lattice().cells_of(part.step->home, store.threads));
      });
    }
  }

  TilingDraft run(const TileLimits& limits, bool overlaps) && {
    if (has_tails_ && repeats_) return {"they have a reduction; write the steps out"};
    const std::size_t rounds = repeats_.value_or((chain_.parts().size() + round_ - 1) / round_);
    const std::optional<TileChoice> choice = choose_tile(workload(rounds), limits);
    if (!choice) return {"recomputing halos would cost more than it saves"};
    std::set<const Callee*> seen;
    for (const StencilChain::Part& part : chain_.parts()) {
      Callee& callee = *part.step->call->callee;
      if (calls_.pinned(callee) == nullptr) return {callee.why_unpinned()};
      if (seen.insert(&callee).second) draft_.local_bytes += callee.info->local_bytes;
    }
    const rewrite::Tiles common{.lattice = chain_.lattice(),
                                .domain = domain_,
                                .tile = choice->tile,
                                .block = choice->block,
                                .waits = overlaps};
    draft_.tiling.is_repeat = repeats_.has_value();
    draft_.tiling.depth = choice->depth;
    if (repeats_) {
      add_launch(common, repeated(choice->depth), live_[0], live_[0]).round = round_;
    } else {
      const std::size_t launches = core::round_up((rounds + choice->depth - 1) / choice->depth, 2);
      const auto start = [&](std::size_t i) {
        return std::min(rounds * i / launches * round_, chain_.parts().size());
      };
      for (std::size_t i = 0; i < launches; ++i) {
        const RunParts parts = RunParts(chain_.parts()).subspan(start(i), start(i + 1) - start(i));
        if (i > 0 && tails_.is_too_full_for(parts)) run_tails();
        // The last launch stores every field anyway, so it can be the same kernel as the others.
        add_launch(common, parts, live_[start(i)], live_[start(i + 1 < launches ? i + 1 : i)]);
      }
      run_tails();
    }
    for (std::size_t i = 0; i < draft_.texts.size(); ++i) {
      rewrite::Tiles& text = draft_.texts[i];
      const auto bytes = text.shared_offset(text.fields.size());
      if (std::min({text.core(0), text.core(1), text.core(2)}) < 1 ||
          bytes > limits.capacity.shared_bytes)
        return {"their reach is too uneven"};
      const std::int64_t blocks = text.blocks(0) * text.blocks(1) * text.blocks(2);
      draft_.tiling.launches[i].shape = {.grid = {gsl::narrow<unsigned>(blocks), 1, 1},
                                         .block = {gsl::narrow<unsigned>(text.block), 1, 1},
                                         .shared_bytes = gsl::narrow<unsigned>(bytes)};
    }
    return std::move(draft_);
  }

 private:
  [[nodiscard]] std::vector<StencilChain::Part> repeated(std::size_t times) const {
    std::vector<StencilChain::Part> parts;
    while (times-- > 0) parts.insert(parts.end(), chain_.parts().begin(), chain_.parts().end());
    return parts;
  }

  /// The stretch of so many rounds that reaches furthest, and then has the most operations. Of
  /// equals it is the last: the first rounds may differ, as they read what the run was given.
  [[nodiscard]] std::vector<StencilChain::Part> hardest(std::size_t rounds) const {
    const auto hardness = [&](RunParts parts) {
      std::size_t operations = 0;
      for (const StencilChain::Part& part : parts) operations += part.step->call->kernel->size;
      return std::pair(margins_of(chain_, parts).halo.volume(), operations);
    };
    const std::size_t length = rounds * round_;
    RunParts best = RunParts(chain_.parts()).last(length);
    auto most = hardness(best);
    for (std::size_t start = 0; start + length < chain_.parts().size(); start += length) {
      const RunParts parts = RunParts(chain_.parts()).subspan(start, length);
      if (const auto its = hardness(parts); its > most)
        std::tie(best, most) = std::pair(parts, its);
    }
    return {best.begin(), best.end()};
  }

  [[nodiscard]] Workload workload(std::size_t rounds) const {
    const std::size_t sampled =
        repeats_ ? 4 : std::min(chain_.parts().size() / round_, 1 + 96 / round_);
    const std::vector<StencilChain::Part> sample = repeats_ ? repeated(sampled) : hardest(sampled);
    const rewrite::Lattice& lattice = chain_.lattice();
    const double share = 1 / static_cast<double>(sampled);
    Workload work{lattice.axes, domain_, lattice.pitches.at(lattice.axes - 1),
                  static_cast<double>(rounds)};
    work.rounds_launched = static_cast<double>(sampled);
    for (std::size_t i = 0; i < chain_.fields().size(); ++i) {
      work.element_bytes += chain_.fields()[i].element_bytes;
      if (live_[repeats_ ? 0 : sampled / 2 * round_][i])
        work.carried_bytes += chain_.fields()[i].element_bytes;
    }
    const rewrite::Cuboid halo = margins_of(chain_, sample).halo;
    for (std::size_t axis = 0; axis < lattice.axes; ++axis)
      work.growth.at(axis) = share * static_cast<double>(halo.side(axis) - 1);
    work.barriers =
        share * static_cast<double>(std::ranges::count(barriers_before(chain_, sample), true));
    for (std::size_t i = 0; i < sample.size(); ++i) {
      const Call& call = *sample[i].step->call;
      const auto threads = static_cast<double>(call.grid.threads());
      if (i == 0 || sample[i - 1].node != sample[i].node || sample[i - 1].step >= sample[i].step)
        work.launches.push_back({threads * static_cast<double>(call.cost), 0});
      if (sample[i].step->tail != nullptr) add_tail(work, sample, i, share);
      double varying = 0;
      const kernel::Function& function = *call.kernel->function;
      for (kernel::BlockId id = 0; id < function.blocks.size(); ++id) {
        for (const kernel::Instruction& one : function.blocks[id].instructions) {
          if (one.opcode.arithmetic.verb == kernel::Verb::unknown)
            varying += static_cast<double>(analysis::cost_of(function, one));
        }
        varying += function.is_end_written(id) ? 1 : 0;
      }
      // A border's threads are few.
      const double density = std::min(1.0, 8 * threads / static_cast<double>(domain_.volume()));
      work.parts += share * density;
      work.operations += share * static_cast<double>(call.kernel->size);
      work.instructions +=
          share *
          (3 + density * (call.kernel->has_loop ? std::max(varying, static_cast<double>(call.cost))
                                                : varying));
      for_each_use(sample[i], [&](std::size_t field, const StencilStep::Use& use) {
        if (use.distances.empty()) return;
        const auto bytes = static_cast<double>(chain_.fields()[field].element_bytes);
        work.shared_words +=
            share * density * static_cast<double>(use.distances.size()) * std::ceil(bytes / 4);
        work.launches.back().bytes += threads * bytes * (use.reads && use.writes ? 2 : 1);
      });
    }
    return work;
  }

  void add_tail(Workload& work, RunParts sample, std::size_t i, double share) const {
    const Call& tail = *sample[i].step->tail;
    const auto threads = static_cast<double>(tail.grid.threads());
    // Its slowest thread is no measure of the others.
    const double instructions =
        threads * static_cast<double>(std::min(tail.cost, tail.kernel->cost));
    work.launches.back().instructions += instructions;
    work.tails.instructions += share * instructions;
    const std::size_t latency = std::max(tail.cost, calls_.time_of_a_thread(*sample[i].step->tail));
    work.tail_latency +=
        share * static_cast<double>(std::min(latency, cost::most_fused)) / cost::of_a_launch;
    work.tails.bytes += share * threads * 2 * static_cast<double>(tail.kernel->local_bytes);
    const StencilChain::Part& same =
        sample[i >= round_ ? i - round_ : (i + round_) % sample.size()];
    if (same.step->tail == nullptr || must_take_turns(calls_, same, sample[i]))
      work.tail_launches += share;
  }

  void run_tails() {
    draft_.handover_bytes = std::max(draft_.handover_bytes, tails_.bytes());
    tails_.flush(draft_.texts.back().waits, draft_.tiling.launches.back().tails, draft_.tails);
  }

  rewrite::Tiles::Threads threads_of(const StencilChain::Part& part) {
    const StencilStep& step = *part.step;
    rewrite::Tiles::Threads threads{calls_.pinned(*step.call->callee), step.call->grid,
                                    static_cast<std::int64_t>(step.home.constant),
                                    step.home.factors};
    for (std::size_t place = 0; place < step.are_kept.size(); ++place) {
      const analysis::ArgumentAccess& access = step.call->kernel->accesses[place];
      rewrite::Tiles::Access& own = threads.accesses.emplace_back();
      const auto& array = part.arrays[access.arguments[0]];
      if (!array && step.are_kept[place] && !access.instruction->opcode.writes)
        own.distances = {{0, 0}};
      for (std::size_t layer = 0; array && layer < array->uses->of_layers.size(); ++layer) {
        const auto& known = array->uses->of_layers[layer].distances;
        if (known.contains(place)) own = {layer, known.at(place)};
      }
    }
    return threads;
  }

  rewrite::Tiles& add_launch(const rewrite::Tiles& common, RunParts parts,
                             const std::vector<bool>& loaded, const std::vector<bool>& stored) {
    rewrite::Tiles& text = draft_.texts.emplace_back(common);
    ir::Tiling::Launch& launch = draft_.tiling.launches.emplace_back();
    // In the order of their first use, so that two buffers can swap without a new kernel.
    const auto number_of = [&](std::size_t first) {
      const auto number =
          static_cast<std::size_t>(std::ranges::find(launch.fields, first) - launch.fields.begin());
      if (number < launch.fields.size()) return number;
      for (std::size_t i = first; std::cmp_less(i - first, chain_.fields()[first].layers.count);
           ++i) {
        const StencilChain::Field& field = chain_.fields()[i];
        const auto bytes = static_cast<std::int64_t>(field.element_bytes);
        launch.fields.push_back(i);
        text.fields.push_back({field.element_bytes, field.cells(),
                               field.layers.first(field.layer) * bytes,
                               field.layers.stride() * bytes, changed_[i], loaded[i], stored[i]});
      }
      return number;
    };
    Slots slots(calls_);
    const Margins margins = margins_of(chain_, parts);
    const std::vector<bool> barriers = barriers_before(chain_, parts);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      rewrite::Tiles::Part& written = text.parts.emplace_back(
          rewrite::Tiles::Part{threads_of(parts[i]), {}, {}, margins.of_parts[i], barriers[i]});
      // Any round may be the first that runs, so none counts on the barriers of another.
      if (repeats_ && i > 0 && i % round_ == 0) written.follows_barrier = true;
      if (repeats_ && i % round_ != 0) written.follows_barrier = barriers[i % round_];
      for (std::size_t argument = 0; argument < parts[i].arrays.size(); ++argument) {
        const auto& array = parts[i].arrays[argument];
        written.slots.push_back(slots.for_argument(parts[i].node, *parts[i].step->call, argument));
        written.fields.push_back(array ? std::optional(number_of(array->first_field))
                                       : std::nullopt);
      }
      if (parts[i].step->tail == nullptr) continue;
      launch.handover = launch.handover.value_or(tails_.bytes());
      written.handover = tails_.bytes() - *launch.handover;
      tails_.add(parts[i]);
    }
    for (std::size_t field = 0; field < changed_.size(); ++field) number_of(field);
    text.halo = margins.halo;
    text.slots = std::move(slots.sizes);
    launch.slots = std::move(slots.sources);
    return text;
  }

  Calls& calls_;
  const StencilChain& chain_;
  std::optional<std::uint64_t> repeats_;
  std::size_t round_;
  std::vector<rewrite::Cuboid> changed_;
  std::vector<std::vector<bool>> live_;
  rewrite::Cuboid domain_;
  bool has_tails_ = false;
  PendingTails tails_;
  TilingDraft draft_;
};

}  // namespace

TilingDraft draft_tiling(Calls& calls, const StencilChain& chain,
                         std::optional<std::uint64_t> repeats, const TileLimits& limits,
                         bool overlaps) {
  return TilingDrafter(calls, chain, repeats).run(limits, overlaps);
}

}  // namespace holdfast::detail::optimize
