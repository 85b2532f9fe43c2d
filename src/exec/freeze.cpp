#include "exec/freeze.hpp"

#include "ir/describe.hpp"
#include "lifetime/streams.hpp"
#include "lifetime/user_object.hpp"

namespace holdfast::detail::exec {

namespace {

/// The first that CUDA can neither clone nor nest, or `none`.
Id first_unclonable(const ir::Recording& recording) {
  for (Id node = 0; node < recording.nodes.size(); ++node) {
    if (recording.operation(node).traits().cloning == ir::Cloning::refused) return node;
  }
  return ir::none;
}

lower::Request frozen() {
  return {lower::Purpose::frozen, std::make_shared<lower::Failures>(false)};
}

/// Makes `graph` keep all that nodes of this moment point to.
void keep_with(cudaGraph_t graph, std::vector<Owner> owners,
               const std::shared_ptr<const IndexedPlan>& indexed, const Storage& storage) {
  std::ranges::copy(storage.owners(), std::back_inserter(owners));
  owners.push_back(indexed);
  lifetime::attach(graph, std::make_shared<const std::vector<Owner>>(std::move(owners)));
}

std::unique_ptr<cuda::Graph> freeze(const std::shared_ptr<const IndexedPlan>& indexed,
                                    const Storage& storage, lower::Environment& environment,
                                    Owner also = nullptr) {
  auto [graph, owners] = lower::Lowering(environment, frozen()).take_apart();
  owners.push_back(std::move(also));
  keep_with(graph->get(), std::move(owners), indexed, storage);
  return std::move(graph);
}

}  // namespace

void add_to_capture(cudaStream_t stream, const std::shared_ptr<const IndexedPlan>& indexed,
                    const Storage& storage, lower::Environment& environment,
                    const cuda::EventPointer& in_flight) {
  // Made even if it cannot be nested, so that a mistake throws before the capture is touched.
  const auto snapshot = freeze(indexed, storage, environment, in_flight);
  cudaEvent_t after = in_flight ? in_flight->get() : nullptr;
  if (first_unclonable(indexed->recording()) == ir::none)
    return lifetime::append_to_capture(stream, snapshot->get(), after);

  lifetime::add_loops_to_capture(stream, after, [&](cudaGraph_t graph, cudaGraphNode_t start) {
    // First, since nodes cannot be taken out again.
    const auto late = std::make_shared<std::vector<Owner>>();
    keep_with(graph, {in_flight, late}, indexed, storage);
    std::vector<cudaGraphNode_t> ends;
    *late = lower::Lowering(environment, frozen(), graph, start, ends).take_apart().second;
    return ends;
  });
}

std::unique_ptr<cuda::Graph> make_native(const BuiltGraph& graph, Where where) {
  const ir::Recording& recording = *graph.written().recording;
  if (const Id node = first_unclonable(recording); node != ir::none)
    core::fail(where, "CUDA can neither clone nor nest ", describe_node(recording, node),
               ", so this graph cannot become a native graph");
  const std::vector<ir::Usage> usage = ir::usage_of_buffers(recording);
  for (Id id = 0; id < recording.buffers.size(); ++id) {
    if (recording.buffers[id].storage != ir::Storage::port || !usage[id].used) continue;
    core::fail(where, "the port ", describe(recording, recording.whole(id)),
               " is not bound, and a native graph cannot bind it; tie it to memory with subgraph");
  }
  const cuda::ContextPointer context = cuda::Context::current();
  const cuda::Scope scope(*context);

  const auto indexed = graph.optimized({optimize::Level::edges, false, context->architecture()});
  const Storage storage(*indexed, context, cuda::PooledStream(context).get(), nullptr);
  lower::Functions functions(context);
  lower::Lasting lasting;
  lower::Environment environment{indexed->plan, storage.state(), context, functions, lasting};
  return freeze(indexed, storage, environment);
}

}  // namespace holdfast::detail::exec
