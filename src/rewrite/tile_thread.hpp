#pragma once

#include "rewrite/tile_cells.hpp"

namespace holdfast::detail::rewrite {

/// Writes what the thread of a part does whose cell this is, with the fields in shared memory.
void write_thread(const Tiles& tiles, const Tiles::Part& part, const TileCell& cell,
                  TileCode& kernel);

}  // namespace holdfast::detail::rewrite
