// The nodes that are no kernels.
#pragma once

#include "cuda/driver.hpp"
#include "import/raw_graph.hpp"

namespace holdfast::detail::import {

/// Nothing for a type that is not a copy, a fill, a host call, or a use of an event, a semaphore or
/// a word of memory.
std::optional<RawNode> read_plain_node(cudaGraphNode_t node, CUgraphNodeType type);

std::optional<Mapping> mapping_at(Address address);

}  // namespace holdfast::detail::import
