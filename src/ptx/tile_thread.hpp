#pragma once

#include "ptx/spelling.hpp"
#include "ptx/tile_cells.hpp"

namespace holdfast::detail::ptx {

/// Writes what the thread of a part does whose cell this is, with the fields in shared memory.
void write_thread(const Tiles& tiles, const Tiles::Part& part, const TileCell& cell, Prelude& code,
                  const NewNames& variables);

}  // namespace holdfast::detail::ptx
