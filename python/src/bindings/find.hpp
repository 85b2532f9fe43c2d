// `find`, for graphs and execs. In Python a name gives a handle of whatever dtype it has.
#pragma once

#include "bindings/bindings.hpp"
#include "dtypes.hpp"
#include "ir/handles.hpp"
#include "ir/names.hpp"

namespace holdfast::detail::python {

template <class Object>
void def_find(nb::class_<Object>& type) {
  const auto buffer = [](const Object& self, const nb::type_object_t<BufferObject>& /*kind*/,
                         const std::string& name) {
    const ir::Recording& graph = Erased::recording(*self, here());
    const ir::View view = ir::buffer_named(graph, name, here());
    const bool is_whole = graph.is_as_given(view) && view.element == nullptr;
    return BufferObject(ir::region_for(graph, view), self.shares,
                        is_whole ? graph.buffers[view.buffer].shape : Dimensions());
  };
  const auto param = [](const Object& self, const nb::type_object_t<ParamObject>& /*kind*/,
                        const std::string& name) {
    const ir::Recording& graph = Erased::recording(*self, here());
    const Type* found = graph.initial_values[ir::param_named(graph, name, here())].type;
    std::ignore = dtype_of(found);  // so that a tuple can stand for a struct that came in a file
    return ParamObject{find_param(graph, name, found, here()), found, name};
  };
  const auto node = [](const Object& self, const nb::type_object_t<NodeObject>& /*kind*/,
                       const std::string& name) {
    return NodeObject{self->template find<Node>(name, here()), {}, core::in_quotes(name)};
  };
  type.def("find", buffer, "kind"_a, "name"_a, "The `Buffer`, `Param` or `Node` called `name`.")
      .def("find", param, "kind"_a, "name"_a)
      .def("find", node, "kind"_a, "name"_a);
}

}  // namespace holdfast::detail::python
