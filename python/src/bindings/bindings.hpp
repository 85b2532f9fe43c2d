// The parts of the extension module. Each is bound after those that its signatures name.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/hints.hpp"
#include "reader.hpp"

namespace holdfast::detail::python {

using namespace nb::literals;

void bind_params(nb::module_& module);
void bind_buffers(nb::module_& module);
void bind_code(nb::module_& module);
void bind_streams(nb::module_& module);
void bind_nodes(nb::module_& module);
void bind_exec(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_builder(nb::module_& module);

/// Binds `method(self, options)` with the options as keywords.
template <class Object, class Result>
void def_with_options(nb::class_<Object>& type, const char* name,
                      Result (*method)(const Object&, const InstantiateOptions&), const char* doc) {
  const auto call = [method](const Object& self, bool optimize, bool poll_host_nodes,
                             std::optional<const ArenaObject*> scratch, bool check_bounds,
                             bool refuse_mistakes, bool tune) {
    InstantiateOptions options{.optimize = optimize,
                               .poll_host_nodes = poll_host_nodes,
                               .check_bounds = check_bounds,
                               .refuse_mistakes = refuse_mistakes,
                               .tune = tune};
    if (scratch) options.scratch = ***scratch;
    return method(self, options);
  };
  type.def(name, call, nb::kw_only(), "optimize"_a = true, "poll_host_nodes"_a = false,
           "scratch"_a = nb::none(), "check_bounds"_a = false, "refuse_mistakes"_a = true,
           "tune"_a = true, doc);
}

std::vector<Node> nodes_from(const nb::args& nodes, Where where);
ExecObject instantiate(const GraphObject& graph, const InstantiateOptions& options);

}  // namespace holdfast::detail::python
