#pragma once

#include "ir/tiling.hpp"
#include "optimize/tile/stencil_chain.hpp"
#include "optimize/tile/tile_choice.hpp"
#include "rewrite/reduction/tails.hpp"
#include "rewrite/tiles.hpp"

namespace holdfast::detail::optimize {

/// A run's launches before their kernels are assembled.
struct TilingDraft {
  /// Why there are none, or empty.
  std::string_view problem{};
  std::vector<rewrite::Tiles> texts{};  // one for each launch
  std::vector<rewrite::Tails> tails{};  // likewise, in their order
  ir::Tiling tiling{};
  std::size_t local_bytes = 0;  // that its parts declare
  std::size_t handover_bytes = 0;
};

/// With `repeats`, the run is the body of a loop that makes about so many rounds. With `overlaps`,
/// the launches have programmatic edges between them.
TilingDraft draft_tiling(Calls& calls, const StencilChain& chain,
                         std::optional<std::uint64_t> repeats, const TileLimits& limits,
                         bool overlaps);

}  // namespace holdfast::detail::optimize
