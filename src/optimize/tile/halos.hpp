// What a stretch of a run needs of its fields, and how far around a tile.
#pragma once

#include "optimize/tile/stencil_chain.hpp"

namespace holdfast::detail::optimize {

struct Margins {
  std::vector<rewrite::Cuboid> of_parts{};
  rewrite::Cuboid halo{};
};

/// Goes back from a tile's core. Each part runs on just the cells whose results are still needed,
/// so every thread that runs sees the values that it would have seen in a plain launch.
Margins margins_of(const StencilChain& chain, std::span<const StencilChain::Part> parts);

/// Which parts must wait for those before them.
std::vector<bool> barriers_before(const StencilChain& chain,
                                  std::span<const StencilChain::Part> parts);

/// For each field, the cells that any part may write.
std::vector<rewrite::Cuboid> changed_cells(const StencilChain& chain);

/// For each part and field, whether the field's values before that part still matter. They do not
/// if all its changed cells are surely written before any is read. All matter at the end.
std::vector<std::vector<bool>> live_fields(const StencilChain& chain,
                                           std::span<const rewrite::Cuboid> changed);

}  // namespace holdfast::detail::optimize
