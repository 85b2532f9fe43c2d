// The baselines: plain CUDA, with nothing of Holdfast in it.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstring>
#include <map>
#include <memory>

#include "harness.hpp"

namespace bench {

void check(cudaError_t status);

/// What an expert makes of `source` for programmatic edges: each kernel lets its successor start,
/// then waits for its predecessor. `__restrict__` goes, because its loads could pass the wait.
std::string with_waits(const char* source);
bool has_programmatic_edges();

/// A cubin, with NVRTC's defaults.
std::string compile_raw(const char* source);

/// Kernels compiled from the same source as Holdfast's.
class RawModule {
 public:
  struct Cubin {
    std::string bytes;
  };
  explicit RawModule(const Cubin& cubin);
  explicit RawModule(const char* source) : RawModule(Cubin{compile_raw(source)}) {}
  void* operator[](const char* kernel) const;

 private:
  std::shared_ptr<CUlib_st> library_;
};

/// Takes down operations once, and runs them as stream calls or as a graph with one node for each
/// and only the edges that it is given.
class ByHand {
 public:
  using Node = cudaGraphNode_t;
  using After = const std::vector<Node>&;

  /// With `programmatic`, so is each edge between two kernels.
  explicit ByHand(bool programmatic = false);

  template <class T>
  T* device(std::size_t count) {
    return static_cast<T*>(allocate(count * sizeof(T), nullptr, false));
  }
  template <class T>
  T* device(const std::vector<T>& values) {
    return static_cast<T*>(allocate(values.size() * sizeof(T), values.data(), false));
  }
  template <class T>
  T* pinned(std::size_t count) {
    return static_cast<T*>(allocate(count * sizeof(T), nullptr, true));
  }

  template <class... A>
  Node kernel(After after, void* function, dim3 grid, dim3 block, A... arguments) {
    return add_kernel(after, function, grid, block, {word(arguments)...});
  }
  Node copy(After after, void* to, const void* from, std::size_t bytes);
  Node zero(After after, void* to, std::size_t bytes);
  Node host(After after, std::function<void()> function);

  /// Changes an argument of a kernel node, for both ways of running.
  void set_argument(Node node, std::size_t index, int value, bool in_graph);

  /// Changes only the graph.
  void set_copy(Node node, void* to, const void* from, std::size_t bytes);
  /// Before the first launch.
  void set_priority(Node kernel, int priority);

  void launch_graph();
  void run_graph();
  void run_on_stream();
  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }

  /// The two baselines, the graph first. `before` runs inside the timing; it is told which is next.
  std::vector<Way> ways(
      const std::function<bool()>& check,
      const std::function<void(bool in_graph)>& before = [](bool) {});

 private:
  struct KernelCall {
    Node node;
    cudaKernelNodeParams parameters;
    std::vector<std::uint64_t> words;
    std::vector<void*> pointers;
  };

  template <class T>
  static std::uint64_t word(T value) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const void*>(&value),
                sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    return bits;
  }
  void* allocate(std::size_t bytes, const void* contents, bool on_host);
  Node add_kernel(After after, void* function, dim3 grid, dim3 block,
                  std::vector<std::uint64_t> words);
  cudaGraphExec_t exec();

  bool programmatic_;
  bool has_priorities_ = false;
  std::vector<std::shared_ptr<void>> kept_;
  std::map<Node, KernelCall> kernels_;
  std::vector<std::function<void()>> calls_;
  std::shared_ptr<CUstream_st> stream_;
  std::shared_ptr<CUgraph_st> graph_;
  std::shared_ptr<CUgraphExec_st> exec_;
};

inline unsigned blocks_for(std::size_t threads) {
  return static_cast<unsigned>((threads + 255) / 256);
}

}  // namespace bench
