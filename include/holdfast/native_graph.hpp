#pragma once

#include <holdfast/detail/handle.hpp>

#include <cuda_runtime_api.h>

namespace holdfast {
namespace detail::cuda {
class Graph;
}

/// Owns a plain `cudaGraph_t` that carries its memory, closures and code with it. They live until
/// the graph, its clones and its instantiations are destroyed and their launches have ended.
class NativeGraph {
 public:
  NativeGraph() = default;

  /// The graph, or null.
  [[nodiscard]] cudaGraph_t get() const noexcept;

  /// Hands the graph to the caller, who must call `cudaGraphDestroy`.
  [[nodiscard]] cudaGraph_t release() noexcept;

 private:
  struct Destroy {
    void operator()(detail::cuda::Graph* graph) const noexcept;
  };

  friend detail::Internals;
  explicit NativeGraph(detail::cuda::Graph* graph) : inside_(graph) {}
  std::unique_ptr<detail::cuda::Graph, Destroy> inside_;
};

}  // namespace holdfast
