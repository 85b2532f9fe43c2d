// Resources that hang on a cudaGraph_t, so that the driver counts the graph's clones, execs and
// launches for us.
#pragma once

#include <chrono>

#include "cuda/handles.hpp"

namespace holdfast::detail::lifetime {

/// Keeps `owner` until `graph` and all that was made from it are gone, and their launches over.
void attach(cudaGraph_t graph, Owner owner);

/// Blocks until the driver has handed over every owner that it has let go of so far, or `patience`
/// has run out.
void wait_for_user_objects(std::optional<std::chrono::milliseconds> patience = {});

/// How many owners the driver has ever handed over.
std::size_t user_objects_handed_over();

}  // namespace holdfast::detail::lifetime
