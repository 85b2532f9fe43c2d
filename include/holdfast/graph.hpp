#pragma once

#include <holdfast/finding.hpp>
#include <holdfast/graph_exec.hpp>
#include <holdfast/native_graph.hpp>
#include <holdfast/node.hpp>
#include <holdfast/options.hpp>

#include <string>
#include <vector>

namespace holdfast {
namespace detail::exec {
class BuiltGraph;
}

/// A checked, immutable graph: the template that execs and subgraphs are made from. Cheap to copy,
/// and safe to share between threads. Only `instantiate` and `to_native` need a GPU.
class Graph {
  using Where = detail::Where;

 public:
  /// No graph yet: every call throws `GraphError`.
  Graph() = default;

  /// The graph that `save` wrote, in any process. It runs none of the file's code, and needs no
  /// GPU. Throws `GraphError` for a file that is cut short, damaged, foreign or newer.
  [[nodiscard]] static Graph open(const std::string& path, Where where = Where::current());

  /// Writes all that the graph needs to one file, which is replaced whole or not at all. Memory
  /// becomes a port. Throws `GraphError` for a node that calls a function of yours, or has an
  /// event.
  void save(const std::string& path, Where where = Where::current()) const;

  /// A new exec in the current context, with buffers of its own. Loads kernels, so it may wait for
  /// the GPU. Throws `GraphError` for what this GPU cannot run, or `CudaError`.
  [[nodiscard]] GraphExec instantiate(const InstantiateOptions& options = {},
                                      Where where = Where::current()) const;

  /// The graph as a plain `cudaGraph_t`, with one set of buffers that all its clones and
  /// instantiations share. Throws `GraphError` for a port, and for nodes that CUDA cannot clone.
  [[nodiscard]] NativeGraph to_native(Where where = Where::current()) const;

  /// The buffer, param or node called `name`. Inside a named subgraph, `"layer/name"` tells
  /// namesakes apart. Throws `GraphError` unless exactly one fits `Handle`.
  template <class Handle>
  [[nodiscard]] Handle find(std::string_view name, Where where = Where::current()) const {
    return detail::find<Handle>(recording(where), name, where);
  }

  /// The nodes as written, each after its predecessors, and a body's after its branch or loop.
  [[nodiscard]] std::vector<NodeInfo> nodes(Where where = Where::current()) const;

  /// The mistakes inside kernels that can be proved for the params' first values, such as an access
  /// outside a slice. Calls the `derive` functions that take no buffer, and may run the compiler.
  [[nodiscard]] std::vector<Finding> check(Where where = Where::current()) const;

  /// The graph as written, in Graphviz's DOT language.
  [[nodiscard]] std::string to_dot(Where where = Where::current()) const;

  /// Why each edge exists, what the optimiser does under `options`, what cannot be checked, and
  /// what memory an exec owns. The text is for people; its layout may change.
  [[nodiscard]] std::string explain(const InstantiateOptions& options = {},
                                    Where where = Where::current()) const;

  /// The size of the `Arena` that an exec needs under `options`, whatever is later set, bound or
  /// turned off.
  [[nodiscard]] std::size_t scratch_bytes(const InstantiateOptions& options = {},
                                          Where where = Where::current()) const;

 private:
  friend detail::Internals;
  explicit Graph(std::shared_ptr<const detail::exec::BuiltGraph> graph)
      : inside_(std::move(graph)) {}
  [[nodiscard]] const detail::ir::Recording& recording(Where where) const;
  std::shared_ptr<const detail::exec::BuiltGraph> inside_;
};

}  // namespace holdfast
