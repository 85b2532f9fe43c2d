// The way in for CUDA code that is already written.
#pragma once

#include <holdfast/graph.hpp>
#include <holdfast/tie.hpp>

#include <cuda_runtime_api.h>

#include <functional>
#include <vector>

namespace holdfast::detail {

using StubOf = const void* (*)(cudaGraphNode_t, cudaKernel_t);
Graph import_native(cudaGraph_t graph, std::span<const Tie> ties, StubOf stubs, Where where);
Graph import_capture(const std::function<cudaError_t(cudaStream_t)>& work, bool is_per_thread,
                     std::span<const Tie> ties, StubOf stubs, Where where);

/// Only the copy of the runtime that registered a kernel knows its function on the host. That may
/// be the caller's copy and not the library's, so this is in a header.
/// Once a library has been unloaded, its answer may be another kernel's.
inline const void* stub_of(cudaGraphNode_t node, cudaKernel_t kernel) {
  const bool was_clear = cudaPeekAtLastError() == cudaSuccess;
  cudaKernelNodeParams parameters{};
  cudaKernel_t found = nullptr;
  const bool is_known =
      cudaGraphKernelNodeGetParams(node, &parameters) == cudaSuccess &&
      cudaGetKernel(&found, static_cast<const void*>(parameters.func)) == cudaSuccess;
  if (was_clear) cudaGetLastError();
  return is_known && found == kernel ? parameters.func : nullptr;
}

}  // namespace holdfast::detail

namespace holdfast {

/// A graph that does what `graph` does, in the current context. `graph` may then be destroyed.
///
/// Each tie, `{"x", memory}`, has the graph own that memory as a buffer that can be found and
/// bound. Other device and pinned memory is watched, so a launch throws once it is freed. Throws
/// `GraphError` for pageable memory that is not tied, or `CudaError`. May run the compiler.
[[nodiscard]] inline Graph from_native(cudaGraph_t graph, const std::vector<Tie>& ties = {},
                                       detail::Where where = detail::Where::current()) {
  return detail::import_native(graph, ties, &detail::stub_of, where);
}

/// The same for the work that `function(stream)` launches, or `function()` on the per-thread
/// default stream. It is called once, now, and none of that work runs. If it returns a
/// `cudaError_t`, that is checked. Throws what it throws, and if it breaks the capture or records
/// nothing.
template <class F>
[[nodiscard]] Graph from_capture(F&& function, const std::vector<Tie>& ties = {},
                                 detail::Where where = detail::Where::current()) {
  constexpr bool takes_stream = std::is_invocable_v<F&, cudaStream_t>;
  static_assert(takes_stream || std::is_invocable_v<F&>,
                "holdfast: from_capture's function takes a cudaStream_t, or nothing");
  const auto call = [&]([[maybe_unused]] cudaStream_t stream) {
    if constexpr (takes_stream) {
      return std::invoke(function, stream);
    } else if constexpr (std::is_invocable_v<F&>) {
      return std::invoke(function);
    }
  };
  const auto work = [&](cudaStream_t stream) {
    if constexpr (std::is_same_v<decltype(call(stream)), cudaError_t>) {
      return call(stream);
    } else {
      call(stream);
      return cudaSuccess;
    }
  };
  return detail::import_capture(work, !takes_stream, ties, &detail::stub_of, where);
}

}  // namespace holdfast
