// From somebody else's graph to a recording. None of this asks CUDA anything.
#pragma once

#include "import/areas.hpp"

namespace holdfast::detail::import {

/// Throws `GraphError` for memory that can be neither owned nor watched.
ir::Recording recording_of(const RawGraph& raw, std::span<const TiedMemory> ties,
                           code::Architecture gpu, Where where);

}  // namespace holdfast::detail::import
