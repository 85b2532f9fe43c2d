#include "lower/steps/embedded.hpp"

#include "cuda/priority.hpp"
#include "lifetime/release.hpp"
#include "lower/nodes.hpp"

namespace holdfast::detail::lower {
namespace {

void refuse_in_body(const Survey& found, Where where) {
  if (found.unfit_for_body.empty()) return;
  core::fail(where, "embed: this graph has ", found.unfit_for_body,
             ", which CUDA does not allow in the body of a branch or loop");
}

}  // namespace

std::shared_ptr<PlainGraph> copy_to_embed(cudaGraph_t graph, bool in_body, Where where) {
  if (graph == nullptr) core::fail(where, "embed: the graph is null");
  const cuda::ContextPointer context = cuda::Context::current();
  const cuda::Scope scope(*context);
  const Survey found = survey(graph);
  if (!found.can_nest())
    core::fail(where, "embed: CUDA cannot nest a graph that ",
               found.allocates ? "allocates memory" : "has a conditional node");
  if (in_body) refuse_in_body(found, where);
  cudaGraph_t clone = nullptr;
  cuda::call<cudaGraphClone>(&clone, graph);
  return lifetime::guarded(std::make_shared<PlainGraph>(context, clone, found));
}

void write(Writer& out, Id node, const ir::Embedded& embedded) {
  if (!out.is_enabled(node)) return;  // CUDA cannot disable a child graph, so this lowers again
  PlainGraph& plain = *embedded.graph;
  if (out.in_body()) refuse_in_body(plain.survey, out.recording().operation(node).where);
  out.note_capture();
  out.node(
      cudaGraphNodeTypeGraph, 0,
      [&](cudaGraphNode_t* added, auto... place) {
        const std::lock_guard lock(plain.mutex);
        cuda::call<cudaGraphAddChildGraphNode>(added, place..., plain.graph.get());
        if (!out.priority()) return;
        cudaGraph_t child = nullptr;
        cuda::call<cudaGraphChildGraphNodeGetGraph>(*added, &child);
        cuda::set_priority(child, *out.priority());
      },
      [](auto...) { return cudaSuccess; });
}

}  // namespace holdfast::detail::lower
