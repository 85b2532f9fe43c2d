#include "api/import.hpp"

#include <holdfast/import.hpp>

#include "api/located.hpp"
#include "exec/built_graph.hpp"
#include "import/import.hpp"
#include "import/read.hpp"

namespace holdfast::detail {
namespace {

std::vector<import::TiedMemory> tied_memory(std::span<const Tie> ties, Where where) {
  std::vector<import::TiedMemory> tied;
  for (const Tie& tie : ties) {
    const auto& [inner, outer] = Internals::inside(tie);
    const auto* name = std::get_if<std::string>(&inner);
    const auto* memory = std::get_if<Region>(&outer);
    if (name == nullptr || memory == nullptr || memory->window || !memory->handle.origin ||
        !std::holds_alternative<ir::Allocation>(memory->handle.origin->is))
      core::fail(where,
                 "a tie of an imported graph is a name and memory: {\"x\", a DeviceMemory or a "
                 "HostMemory}");
    if (!name->empty() && std::ranges::count(tied, *name, &import::TiedMemory::name) > 0)
      core::fail(where, "two ties are called ", core::in_quotes(*name));
    tied.push_back({*name, *memory});
  }
  return tied;
}

Graph read(cudaGraph_t graph, std::shared_ptr<const cuda::Graph> owned,
           std::span<const import::TiedMemory> ties, StubOf stubs, Where where) {
  const cuda::ContextPointer context = cuda::Context::current();
  const cuda::Scope scope(*context);
  return api::graph_of(import::read_graph(graph, std::move(owned), {stubs}), ties,
                       context->architecture(), where);
}

}  // namespace

Graph api::graph_of(const import::RawGraph& raw, std::span<const import::TiedMemory> ties,
                    code::Architecture gpu, Where where) {
  return Internals::make<Graph>(lifetime::guarded(
      std::make_shared<const exec::BuiltGraph>(recording_of(raw, ties, gpu, where), gpu, where)));
}

Graph import_native(cudaGraph_t graph, std::span<const Tie> ties, StubOf stubs, Where where) {
  if (graph == nullptr) core::fail(where, "from_native: the graph is null");
  const std::vector<import::TiedMemory> tied = tied_memory(ties, where);
  return api::at(where, [&] { return read(graph, nullptr, tied, stubs, where); });
}

Graph import_capture(const std::function<cudaError_t(cudaStream_t)>& work, bool is_per_thread,
                     std::span<const Tie> ties, StubOf stubs, Where where) {
  const std::vector<import::TiedMemory> tied = tied_memory(ties, where);
  return api::at(where, [&] {
    const auto graph = import::capture(work, is_per_thread, where);
    return read(graph->get(), graph, tied, stubs, where);
  });
}

}  // namespace holdfast::detail
