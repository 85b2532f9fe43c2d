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

/// One of an enum's values, or its name.
template <class Enum>
Enum choice_from(nb::handle given) {
  if (Enum value{}; nb::try_cast(given, value, false)) return value;
  const nb::object names = nb::type<Enum>().attr("__members__");
  if (nb::isinstance<nb::str>(given) && PyMapping_HasKey(names.ptr(), given.ptr()) != 0)
    return nb::cast<Enum>(names[given]);
  const std::string expected =
      core::cat("expected one of ", text_of(nb::list(names)), ", got ", text_of(nb::repr(given)));
  nb::isinstance<nb::str>(given) ? core::fail<core::UnknownName>(here(), expected)
                                 : core::fail<core::WrongType>(here(), expected);
  return {};
}

/// For a `repr`, which must not raise.
template <class IsDone>
const char* state_of(const IsDone& is_done) try {
  return unlocked(is_done) ? "done" : "pending";
} catch (const Error&) {
  return "unknown";
}

/// "3 nodes, 2 buffers and 1 param".
std::string census_of(const ir::Recording& recording);

std::vector<Node> nodes_from(const nb::args& nodes, Where where);
ExecObject instantiate(const GraphObject& graph, const InstantiateOptions& options);

}  // namespace holdfast::detail::python
