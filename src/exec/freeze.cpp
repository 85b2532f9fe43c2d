#include "exec/freeze.hpp"

#include "ir/describe.hpp"
#include "lifetime/user_object.hpp"

namespace holdfast::detail::exec {

void refuse_unclonable(const ir::Recording& recording, std::string_view purpose, Where where) {
  for (Id node = 0; node < recording.nodes.size(); ++node) {
    if (recording.operation(node).traits().cloning == ir::Cloning::allowed) continue;
    core::fail(where, "CUDA can neither clone nor nest ", describe_node(recording, node),
               ", so this graph cannot ", purpose);
  }
}

std::unique_ptr<cuda::Graph> freeze(const std::shared_ptr<const IndexedPlan>& indexed,
                                    const Storage& storage, lower::Environment& environment,
                                    Owner also) {
  auto [graph, owners] = lower::Lowering(environment, {lower::Purpose::frozen,
                                                       std::make_shared<lower::Failures>(false)})
                             .take_apart();
  std::ranges::copy(storage.owners(), std::back_inserter(owners));
  owners.push_back(indexed);
  owners.push_back(std::move(also));
  lifetime::attach(graph->get(), std::make_shared<const std::vector<Owner>>(std::move(owners)));
  return std::move(graph);
}

std::unique_ptr<cuda::Graph> make_native(const BuiltGraph& graph, Where where) {
  const ir::Recording& recording = *graph.written().recording;
  refuse_unclonable(recording, "become a native graph", where);
  const std::vector<ir::Usage> usage = ir::usage_of_buffers(recording);
  for (Id id = 0; id < recording.buffers.size(); ++id) {
    if (recording.buffers[id].storage != ir::Storage::port || !usage[id].used) continue;
    core::fail(where, "the port ", describe(recording, recording.whole(id)),
               " is not bound, and a native graph cannot bind it; tie it to memory with subgraph");
  }
  const cuda::ContextPointer context = cuda::Context::current();
  const cuda::Scope scope(*context);
  const auto indexed = graph.optimized({optimize::Level::edges, false, context->architecture()});
  const Storage storage(*indexed, context, cuda::PooledStream(context).get());
  lower::Environment environment(indexed->plan, storage.state(), context);
  return freeze(indexed, storage, environment);
}

}  // namespace holdfast::detail::exec
