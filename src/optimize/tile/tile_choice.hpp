// Chooses a tile and a depth by a rough model of the GPU.
#pragma once

#include <optional>
#include <vector>

#include "code/capacity.hpp"
#include "rewrite/lattice.hpp"

namespace holdfast::detail::optimize {

/// A run as the model sees it. A round is the parts that repeat.
struct Workload {
  std::size_t axes = 1;
  rewrite::Cuboid domain{};
  std::int64_t last_pitch = 1;
  double rounds = 0;
  std::size_t element_bytes = 0;  // of all fields
  std::size_t carried_bytes = 0;  // of those that one launch passes to the next
  /// For each round: how much wider the halo gets, on both sides together; and sums over its parts.
  std::array<double, 3> growth{};
  double parts = 0;
  double barriers = 0;
  double operations = 0;    // in the text
  double instructions = 0;  // that a cell takes, without what is computed once
  double shared_words = 0;  // that a cell loads and stores
  /// As plain launches.
  struct Launch {
    double instructions;  // of all threads
    double bytes;
  };
  std::vector<Launch> launches{};
  double rounds_launched = 1;  // that `launches` has
  /// The tails of a round, and how many launches they take that no other round can share.
  Launch tails{};
  double tail_launches = 0;
  /// What their slowest threads add to the plain launches, in launches.
  double tail_latency = 0;
};

struct TileChoice {
  rewrite::Cell tile{1, 1, 1};
  std::int64_t block = 0;
  std::size_t depth = 0;  // in rounds
};

struct TileLimits {
  code::Capacity capacity{};
  std::int64_t cells_in_a_thread = 10;  // each takes some registers
  bool must_gain = true;
};

/// The quickest. Nothing if none fits, or if it must gain and is not clearly quicker than plain
/// launches.
std::optional<TileChoice> choose_tile(const Workload& work, const TileLimits& limits);

}  // namespace holdfast::detail::optimize
