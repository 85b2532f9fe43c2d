#include "optimize/tile/pivot_launches.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "optimize/slots.hpp"

namespace holdfast::detail::optimize {
namespace {

using rewrite::PivotTiles;

// In microseconds, as measured on an H200.
constexpr double plain_launch = 1.1, tiled_launch = 2, barrier = 0.05;
constexpr double instructions_at_once = 2e5;  // of one multiprocessor
constexpr double bytes_at_once = 3e6;

constexpr std::size_t longest_kernel = 8000;  // that the assembler gets
constexpr std::size_t most_bytes_of_arguments = 3500;

std::size_t launches_for(const PivotRun& run, const PivotTiles& tiles) {
  const std::size_t depth = tiles.rounds.size();
  return core::round_up((run.rounds().size() + depth - 1) / depth, 2);
}

double plain_time(const PivotRun& run, code::Capacity capacity) {
  double time = 0;
  for (const PivotRun::Launch& launch : run.rounds() | std::views::join) {
    const auto threads = static_cast<double>(launch.call->grid.threads());
    time += plain_launch + threads * static_cast<double>(launch.call->kernel->size) /
                               (instructions_at_once * capacity.multiprocessors);
  }
  return time;
}

double tiled_time(const PivotRun& run, const PivotTiles& tiles, code::Capacity capacity) {
  double bytes = 0;
  for (const PivotTiles::Field& field : tiles.fields)
    bytes += 2 * static_cast<double>(field.count) * static_cast<double>(field.element_bytes);
  const double cells =
      std::ceil(static_cast<double>(tiles.blocks(0) * tiles.blocks(1)) / capacity.multiprocessors) *
      static_cast<double>(tiles.tile[0] * tiles.tile[1]);
  double round = 0;
  // Most of such a kernel's instructions compute addresses, and are gone.
  for (const PivotTiles::Part& part : tiles.parts)
    round += barrier + cells * static_cast<double>(part.kernel->size) / 3 / instructions_at_once;
  return round * static_cast<double>(run.rounds().size()) +
         (tiled_launch + bytes / bytes_at_once) * static_cast<double>(launches_for(run, tiles));
}

/// One of a launch's arguments, or of the five numbers that follow them.
struct Input {
  std::size_t part;
  std::size_t index;
};

class SlotGatherer {
 public:
  SlotGatherer(const Calls& calls, const PivotRun& run) : calls_(calls), run_(run) {
    for (std::size_t part = 0; part < run.rounds()[0].size(); ++part) {
      for (std::size_t i = 0; i < run.rounds()[0][part].call->arguments.size() + 5; ++i)
        (is_steady({part, i}) ? steady_ : varying_).push_back({part, i});
    }
  }

  /// The slots are laid out alike whichever the rounds, so all launches have one kernel.
  std::vector<ir::Slot> gather(std::size_t first, std::size_t count, PivotTiles& tiles) const {
    Slots slots(calls_);
    for (std::vector<PivotTiles::Launch>& round : tiles.rounds) {
      round.clear();
      for (const PivotRun::Launch& one : run_.rounds()[0])
        round.push_back({std::vector<std::size_t>(one.call->arguments.size())});
    }
    for (const Input input : steady_) {
      const std::size_t slot = add(slots, 0, input, Slots::Sharing::allowed);
      for (auto& round : tiles.rounds) slot_in(round[input.part], input.index) = slot;
    }
    const ir::Id node = run_.rounds()[first][0].node;
    for (const std::size_t side : {0U, 1U})
      tiles.first_pivot.at(side) =
          slots.for_number(node, static_cast<std::uint32_t>(run_.pivot(first).at(side)));
    tiles.rounds_to_run = slots.for_number(node, static_cast<std::uint32_t>(count));
    tiles.steady_slots = slots.sizes.size();
    for (std::size_t i = 0; i < tiles.rounds.size(); ++i) {
      for (const Input input : varying_)
        slot_in(tiles.rounds[i][input.part], input.index) =
            add(slots, first + std::min(i, count - 1), input, Slots::Sharing::never);
    }
    tiles.slots = std::move(slots.sizes);
    return std::move(slots.sources);
  }

 private:
  static std::size_t& slot_in(PivotTiles::Launch& launch, std::size_t index) {
    if (index < launch.arguments.size()) return launch.arguments[index];
    index -= launch.arguments.size();
    return index < 2 ? launch.origin.at(index) : launch.blocks.at(index - 2);
  }

  /// Nothing for an argument.
  [[nodiscard]] std::optional<std::uint32_t> number(std::size_t round, Input input) const {
    const PivotRun::Launch& launch = run_.rounds()[round][input.part];
    if (input.index < launch.call->arguments.size()) return std::nullopt;
    const std::size_t index = input.index - launch.call->arguments.size();
    return index < 2 ? static_cast<std::uint32_t>(launch.origin.at(index))
                     : launch.call->grid.blocks.at(index - 2);
  }

  std::size_t add(Slots& slots, std::size_t round, Input input, Slots::Sharing sharing) const {
    const PivotRun::Launch& launch = run_.rounds()[round][input.part];
    const std::optional<std::uint32_t> own = number(round, input);
    return own ? slots.for_number(launch.node, *own)
               : slots.for_argument(launch.node, *launch.call, input.index, sharing);
  }

  [[nodiscard]] bool is_steady(Input input) const {
    Slots slots(calls_);
    for (std::size_t round = 0; round < run_.rounds().size(); ++round) {
      if (number(round, input) ? number(round, input) != number(0, input)
                               : add(slots, round, input, Slots::Sharing::allowed) != 0)
        return false;
    }
    return true;
  }

  const Calls& calls_;
  const PivotRun& run_;
  std::vector<Input> steady_;  // the same in all rounds
  std::vector<Input> varying_;
};

}  // namespace

std::vector<PivotTiles> sized_tiles(const PivotRun& run, code::Capacity capacity, bool must_gain) {
  std::size_t operations = 0;
  for (const PivotTiles::Part& part : run.form().parts) operations += part.kernel->size;
  const double limit = must_gain ? 0.75 * plain_time(run, capacity) : HUGE_VAL;
  std::multimap<double, PivotTiles> by_time;
  for (const std::int64_t side : {32, 64}) {
    for (const std::size_t depth : {4U, 8U, 16U}) {
      PivotTiles tiles = run.form();
      tiles.tile = tiles.matrix[0] == 1 && tiles.pivots[0] == 0 ? PivotRun::Place{1, 8 * side}
                                                                : PivotRun::Place{side, side};
      tiles.block = std::min<std::int64_t>(tiles.tile[0] * tiles.tile[1], side == 32 ? 1024 : 512);
      tiles.rounds.resize(depth);
      for (std::int64_t& pivots : tiles.pivots) pivots *= static_cast<std::int64_t>(depth);
      const auto cells = static_cast<std::size_t>(tiles.tile[0] * tiles.tile[1] / tiles.block);
      const double time = tiled_time(run, tiles, capacity);
      if (depth * cells * operations <= longest_kernel && time < limit)
        by_time.emplace(time, std::move(tiles));
    }
  }
  const auto sorted = by_time | std::views::values;
  return {sorted.begin(), sorted.end()};
}

std::vector<ir::Tiling::Launch> launches_of(const Calls& calls, const PivotRun& run,
                                            PivotTiles& tiles) {
  const SlotGatherer gatherer(calls, run);
  std::vector<ir::Tiling::Launch> launches(launches_for(run, tiles));
  const auto start = [&](std::size_t i) { return run.rounds().size() * i / launches.size(); };
  for (std::size_t i = 0; i < launches.size(); ++i) {
    launches[i].slots = gatherer.gather(start(i), start(i + 1) - start(i), tiles);
    launches[i].fields.resize(tiles.fields.size());
    std::iota(launches[i].fields.begin(), launches[i].fields.end(), 0);
  }
  std::size_t bytes = 0;
  for (const rewrite::Slot& slot : tiles.slots)
    bytes = core::round_up(bytes, slot.alignment) + slot.bytes;
  if (bytes > most_bytes_of_arguments) launches.clear();
  return launches;
}

}  // namespace holdfast::detail::optimize
