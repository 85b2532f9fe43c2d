#pragma once

#include <holdfast/graph.hpp>

#include "import/areas.hpp"

namespace holdfast::detail::api {

/// Needs no GPU.
Graph graph_of(const import::RawGraph& raw, std::span<const import::TiedMemory> ties,
               code::Architecture gpu, Where where);

}  // namespace holdfast::detail::api
