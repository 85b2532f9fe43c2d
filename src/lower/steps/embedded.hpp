#pragma once

#include <mutex>

#include "cuda/handles.hpp"
#include "lower/survey.hpp"

namespace holdfast::detail::lower {

/// Our own copy of a user's graph.
struct PlainGraph {
  PlainGraph(cuda::ContextPointer context, cudaGraph_t clone, Survey found)
      : graph(std::move(context), clone), survey(found) {}
  std::mutex mutex;  // CUDA lets one thread at a time use a graph
  cuda::Graph graph;
  Survey survey;
};

/// Throws `GraphError` if CUDA cannot nest it there.
std::shared_ptr<PlainGraph> copy_to_embed(cudaGraph_t graph, bool in_body, Where where);

}  // namespace holdfast::detail::lower
