#pragma once

#include "code/capacity.hpp"
#include "ir/plan.hpp"
#include "ir/values.hpp"

namespace holdfast::detail::optimize {

enum class Level : std::uint8_t {
  none,   ///< node for node, edge for edge
  edges,  ///< node for node, without needless edges
  full,
};

struct Goal {
  Level level = Level::full;
  bool poll_host_nodes = false;
  code::Architecture gpu = 90;
  code::Capacity capacity{};
  // Tests turn these off: to see the other passes, and to tile or specialise what would not gain.
  bool fuses_kernels = true;
  bool weighs_tiling = true;
  bool weighs_parts = true;
  /// Leaves each of the user's kernels in a step of its own, to be given guards.
  bool checks_bounds = false;
  /// Makes alternatives for an exec to time.
  bool tunes = false;

  auto operator<=>(const Goal&) const = default;
};

/// Reads `HOLDFAST_CHECK_BOUNDS`. Throws if that is neither 0 nor 1.
bool checks_all_bounds(Where where);

inline Goal goal_for(const InstantiateOptions& options, code::Architecture gpu,
                     code::Capacity capacity) {
  return {.level = options.optimize ? Level::full : Level::none,
          .poll_host_nodes = options.poll_host_nodes,
          .gpu = gpu,
          .capacity = capacity,
          .checks_bounds = options.check_bounds,
          .tunes = options.tune && !options.poll_host_nodes};
}

/// Makes a plan ready to lower. Needs no GPU, but may run the compiler.
ir::Plan optimize(ir::Plan plan, const Goal& goal);

/// The same again, for other params and with some nodes off. `plan` has alternatives. The result
/// has its layout.
ir::Plan optimize_again(ir::Plan plan, const Goal& goal, const ir::State& state);

}  // namespace holdfast::detail::optimize
