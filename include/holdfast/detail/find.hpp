// The typed half of `find`.
#pragma once

#include <holdfast/node.hpp>
#include <holdfast/param.hpp>

namespace holdfast::detail::ir {
struct Recording;
}

namespace holdfast::detail {

Region find_buffer(const ir::Recording& graph, std::string_view name, const Region& like,
                   Where where);
Handle find_param(const ir::Recording& graph, std::string_view name, const Type* type, Where where);
Handle find_node(const ir::Recording& graph, std::string_view name, Where where);

template <class H>
H find(const ir::Recording& graph, std::string_view name, Where where) {
  if constexpr (std::is_same_v<H, Node>) {
    return Internals::make<H>(find_node(graph, name, where));
  } else if constexpr (std::is_same_v<H, Param<ValueOf<H>>>) {
    return Internals::make<H>(find_param(graph, name, type_of<ValueOf<H>>, where));
  } else if constexpr (AnyBuffer<H> && !requires(H memory) { memory.data(); }) {
    return Internals::make<H>(find_buffer(graph, name, region_of(H{}), where));
  } else {
    static_assert(never<H>, "holdfast: find gives a DeviceBuffer, HostBuffer, Param or Node");
  }
}

}  // namespace holdfast::detail
