#pragma once

#include "code/capacity.hpp"
#include "ir/tiling.hpp"
#include "optimize/tile/pivot_run.hpp"

namespace holdfast::detail::optimize {

/// The run's form with each size of tile that may pay, the quickest first by a rough model.
std::vector<rewrite::PivotTiles> sized_tiles(const PivotRun& run, code::Capacity capacity,
                                             bool must_gain);

/// Gives the tiles their slots, and returns launches that lack only the kernel and its shape.
std::vector<ir::Tiling::Launch> launches_of(const Calls& calls, const PivotRun& run,
                                            rewrite::PivotTiles& tiles);

}  // namespace holdfast::detail::optimize
