#pragma once

#include "code/capacity.hpp"
#include "ir/plan.hpp"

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
  // Tests turn these off: to see the other passes, and to tile what would not gain.
  bool fuses_kernels = true;
  bool weighs_tiling = true;

  auto operator<=>(const Goal&) const = default;
};

inline Goal goal_for(const InstantiateOptions& options, code::Architecture gpu,
                     code::Capacity capacity) {
  return {options.optimize ? Level::full : Level::none, options.poll_host_nodes, gpu, capacity};
}

/// Makes a plan ready to lower. Needs no GPU, but may run the compiler.
ir::Plan optimize(ir::Plan plan, const Goal& goal);

}  // namespace holdfast::detail::optimize
