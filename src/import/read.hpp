// Asks the driver about a graph.
#pragma once

#include "cuda/driver.hpp"
#include "cuda/handles.hpp"
#include "import/raw_graph.hpp"

namespace holdfast::detail::import {

/// What the caller may know of a kernel, and the driver does not.
struct Hints {
  /// Its function on the host, or null.
  const void* (*stub_of)(cudaGraphNode_t, cudaKernel_t) = nullptr;
  /// For one that a framework has compiled: gives it code and an owner.
  std::function<void(code::Kernel&, CUfunction, CUkernel)> complete{};
};

/// In the current context. The result refers to `graph`, unless `owned` has it.
RawGraph read_graph(cudaGraph_t graph, std::shared_ptr<const cuda::Graph> owned,
                    const Hints& hints);

/// What `work` puts on a stream that is capturing: the per-thread one, or else a new one.
std::shared_ptr<const cuda::Graph> capture(const std::function<cudaError_t(cudaStream_t)>& work,
                                           bool is_per_thread, Where where);

}  // namespace holdfast::detail::import
