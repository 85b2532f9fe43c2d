#include "core/error.hpp"
#include "lower/nodes.hpp"

namespace holdfast::detail::lower {

void write(Writer& out, Id node, const ir::Native& native) {
  if (!out.is_enabled(node)) return;  // this lowers again, as other memory does
  std::vector<std::byte*> addresses;
  std::string fixed;
  for (const ir::Operand& operand : out.recording().operation(node).operands) {
    const ir::Place place = out.state().place(std::get<ir::View>(operand));
    addresses.push_back(place.address);
    fixed += core::cat(reinterpret_cast<std::uintptr_t>(place.address), ' ', place.allocation, ' ');
  }
  out.node(
      cudaGraphNodeTypeCount, std::hash<std::string>{}(fixed),
      [&](cudaGraphNode_t* added, cudaGraph_t graph, const cudaGraphNode_t* after,
          std::size_t count) { *added = native.add(graph, {after, count}, addresses); },
      [](auto...) { return cudaSuccess; });
}

// The exec launches it.
void write(Writer& out, Id node, const ir::WholeGraph& whole) {
  if (out.request().purpose == Purpose::exec) return;
  core::fail(out.recording().operation(node).where,
             "this graph can be launched, but not captured or profiled, because ", whole.why);
}

}  // namespace holdfast::detail::lower
