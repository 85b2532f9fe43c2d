#include "optimize/tile/tile_choice.hpp"

#include <algorithm>
#include <cmath>

namespace holdfast::detail::optimize {
namespace {

// Times are in cycles, and rates for one multiprocessor. They were fitted to an H100.
constexpr double launch_time = 1500;
constexpr double tile_launch_time = 3000;  // with the latency of its loads and stores
constexpr double instruction_rate = 110;
constexpr double word_rate = 32;        // of shared memory
constexpr double plain_byte_rate = 16;  // at most: a thread with one cell has few loads under way
constexpr double instructions_to_carry = 30;
/// Beyond so many words, a cell's loads share their index and hide each other's latency.
constexpr double few_words = 3;
constexpr double most_words_in_a_thread = 24;  // all are loaded at once
constexpr double least_gain = 1.25;

// Beyond this the assembler takes seconds.
constexpr double most_operations = 12'000;

class Model {
 public:
  Model(const Workload& work, code::Capacity capacity)
      : work_(work),
        capacity_(capacity),
        is_in_cache_(static_cast<double>(work.domain.volume()) *
                         static_cast<double>(work.element_bytes) <=
                     0.15e6 * capacity.multiprocessors),
        byte_rate_(is_in_cache_ ? 24 : 11) {}

  [[nodiscard]] double plain_time() const {
    double time = 0;
    for (const auto& [instructions, bytes] : work_.launches)
      time += launch_time + std::max(instructions / instruction_rate,
                                     bytes / std::min(byte_rate_, plain_byte_rate)) /
                                capacity_.multiprocessors;
    return work_.rounds * (time / work_.rounds_launched + work_.tail_latency * launch_time);
  }

  /// Infinite if it does not fit.
  [[nodiscard]] double tiled_time(const TileChoice& choice) const {
    const auto depth = static_cast<double>(choice.depth);
    double cells = 1;
    double core = 1;
    double busy = 1;  // cells that run, halfway through
    double blocks = 1;
    for (std::size_t axis = 0; axis < work_.axes; ++axis) {
      const auto side = static_cast<double>(choice.tile.at(axis));
      const double halo = std::ceil(work_.growth.at(axis) * depth);
      if (side - halo < side / 4) return HUGE_VAL;
      cells *= side;
      core *= side - halo;
      busy *= axis == 0 && work_.axes > 1 ? side : side - halo / 2;  // a warp runs if any lane does
      blocks *= std::ceil(static_cast<double>(work_.domain.side(axis)) / (side - halo));
    }
    const auto threads = static_cast<double>(choice.block);
    const double each = cells / threads;
    const double resident =
        std::min(std::floor(capacity_.shared_bytes /
                            (cells * static_cast<double>(work_.element_bytes) + 1024)),
                 std::floor(1024 / threads));
    if (resident < 1 || each * depth * work_.operations > most_operations) return HUGE_VAL;

    const double words = static_cast<double>(work_.carried_bytes) / 4;
    if (each > 1 && each * words > most_words_in_a_thread && words > few_words) return HUGE_VAL;
    const double carried = std::min(words, few_words + (words - few_words) / 4);
    const double waste = std::ceil(threads / 32) * 32 / threads;
    const double issuing = waste * (depth * busy *
                                        std::max(work_.instructions / instruction_rate,
                                                 work_.shared_words / word_rate) +
                                    cells * instructions_to_carry * carried / instruction_rate);
    const double waiting = depth * (work_.barriers * (16 + threads / 24) +
                                    each * (40 * work_.parts + 4 * work_.instructions));
    const double moving = (cells + core) * 4 * (is_in_cache_ ? carried : words) / byte_rate_;
    const double queue = std::ceil(blocks / capacity_.multiprocessors);
    const double together = std::min(queue, resident);
    // Blocks that share a multiprocessor hide each other's waits.
    const double wave =
        std::max({together * issuing, together * moving, std::max(issuing, waiting) + moving}) +
        0.25 * (together * std::min(issuing, moving) + waiting);
    const double tails =
        work_.tail_launches * launch_time +
        std::max(work_.tails.instructions / instruction_rate, work_.tails.bytes / byte_rate_) /
            capacity_.multiprocessors;
    return 2 * std::ceil(work_.rounds / depth / 2) * (tile_launch_time + queue / together * wave) +
           work_.rounds * tails;
  }

 private:
  const Workload& work_;
  code::Capacity capacity_;
  bool is_in_cache_;
  double byte_rate_;
};

/// Each is one thread deep along the last axis.
std::vector<TileChoice> blocks_to_try(std::size_t axes) {
  std::vector<TileChoice> all;
  for (const std::int64_t threads : {128, 256, 512, 1024}) {
    if (axes == 1) all.push_back({{threads, 1, 1}, threads});
    for (std::int64_t x = 16; x <= 128 && axes > 1; x += axes == 2 ? 4 : 8) {
      if (axes == 2) all.push_back({{x, threads / x, 1}, threads / x * x});
      for (std::int64_t y = 8; x * y <= threads && axes == 3; ++y)
        all.push_back({{x, y, threads / (x * y)}, threads / (x * y) * x * y});
    }
  }
  return all;
}

}  // namespace

std::optional<TileChoice> choose_tile(const Workload& work, const TileLimits& limits) {
  const Model model(work, limits.capacity);
  std::optional<TileChoice> best;
  double least = limits.must_gain ? model.plain_time() / least_gain : HUGE_VAL;
  for (const TileChoice& block : blocks_to_try(work.axes)) {
    for (std::int64_t cells = 1; cells <= limits.cells_in_a_thread; ++cells) {
      TileChoice choice = block;
      choice.tile.at(work.axes - 1) *= cells;
      if (choice.tile.at(work.axes - 1) * work.last_pitch >> 28U != 0) break;
      for (choice.depth = 1; static_cast<double>(2 * choice.depth) <= work.rounds + 1;
           choice.depth += 1 + choice.depth / 12) {
        const double time = model.tiled_time(choice);
        if (time == HUGE_VAL) break;
        if (time >= least) continue;
        least = time;
        best = choice;
      }
    }
  }
  return best;
}

}  // namespace holdfast::detail::optimize
