// The current context's range clamps each priority.
#pragma once

#include "cuda/call.hpp"

namespace holdfast::detail::cuda {

void set_priority(cudaGraphNode_t kernel, int priority);

/// Of all its kernels, and those of its children. It must have no conditional node.
void set_priority(cudaGraph_t graph, int priority);

}  // namespace holdfast::detail::cuda
