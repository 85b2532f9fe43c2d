// Built graphs, and what they are instantiated with.
#include <nanobind/stl/filesystem.h>

#include "api/located.hpp"
#include "bindings/find.hpp"
#include "errors.hpp"
#include "exec/exec.hpp"
#include "host/host_thread.hpp"
#include "importing.hpp"
#include "ir/operation.hpp"
#include "lifetime/user_object.hpp"
#include "outcome.hpp"

namespace holdfast::detail::python {
namespace {

struct NativeObject : Owning<NativeGraph> {
  using Owning::Owning;
};

/// `(graph.*ask)(options..., the user's line)`, which may run the compiler.
template <auto Ask, class... Options>
auto ask(const GraphObject& self, const Options&... options) {
  const Where where = here();
  return unlocked(self, [&](const Graph& graph) { return (graph.*Ask)(options..., where); });
}

GraphObject open_graph(const std::filesystem::path& path) {
  const Where where = here();
  return GraphObject(unlocked([&] { return Graph::open(path, where); }));
}

void save_graph(const GraphObject& self, const std::filesystem::path& path) {
  self.shares.check_loans();
  ask<&Graph::save>(self, path.string());
}

NativeObject to_native(const GraphObject& self) {
  const Where where = here();
  self.shares.check_loans();
  Owner pin = self.shares.pin();
  if (self.shares.have_host_function())
    note_queued(pin,
                unlocked([&] { return api::at(where, [] { return cuda::Context::current(); }); }));
  return NativeObject(unlocked(self, [&](const Graph& graph) {
    NativeGraph native = graph.to_native(where);
    api::at(where, [&] { lifetime::attach(native.get(), std::move(pin)); });
    return native;
  }));
}

}  // namespace

std::string census_of(const ir::Recording& recording) {
  const auto is_work = [](const ir::Node& node) { return !node.operation->is_marker(); };
  return core::cat(
      core::counted(static_cast<std::size_t>(std::ranges::count_if(recording.nodes, is_work)) +
                        recording.deferred_nodes,
                    "node"),
      ", ", core::counted(recording.buffers.size(), "buffer"), " and ",
      core::counted(recording.params.size(), "param"));
}

ExecObject instantiate(const GraphObject& graph, const InstantiateOptions& options) {
  graph.shares.check_loans();
  ExecObject exec(ask<&Graph::instantiate>(graph, options), graph.shares);
  if (exec.shares.have_host_function()) {
    exec.companion = nb::inst_alloc(nb::type<Outcome>());
    new (nb::inst_ptr<Outcome>(exec.companion)) Outcome(Internals::inside(*exec)->failures());
    nb::inst_mark_ready(exec.companion);
  }
  return exec;
}

void bind_graph(nb::module_& module) {
  nb::class_<ArenaObject>(
      module, "Arena",
      "Device memory for the scratch of several execs, whose launches then take turns.")
      .def(
          "__init__",
          [](ArenaObject* self, std::size_t bytes) {
            new (self) ArenaObject(unlocked([&] { return Arena(bytes, here_later); }));
          },
          "bytes"_a)
      .def_prop_ro(
          "size", [](const ArenaObject& self) { return self->size(); }, "In bytes.")
      .def("__repr__", [](const ArenaObject& self) {
        return core::cat("<holdfast.Arena of ", core::byte_size(self->size()), '>');
      });

  nb::class_<NativeObject>(
      module, "NativeGraph",
      "Owns a plain `cudaGraph_t` that carries its memory, functions and code with it.")
      .def_prop_ro(
          "handle",
          [](const NativeObject& self) { return reinterpret_cast<std::uintptr_t>(self->get()); })
      .def(
          "release",
          [](const NativeObject& self) {
            return reinterpret_cast<std::uintptr_t>(self->release());
          },
          "Hands the graph to the caller, who must destroy it.")
      .def("__repr__", [](const NativeObject& self) {
        return core::cat(
            "<holdfast.NativeGraph",
            self->get() != nullptr ? ' ' + core::address_text(self->get()) : ": released", '>');
      });

  nb::class_<Finding> finding(module, "Finding", "A mistake that `check` has proved.");
  nb::enum_<Finding::Kind>(finding, "Kind")
      .value("out_of_bounds", Finding::Kind::out_of_bounds)
      .value("read_only", Finding::Kind::read_only)
      .value("misaligned", Finding::Kind::misaligned)
      .value("unwritten", Finding::Kind::unwritten)
      .value("race", Finding::Kind::race)
      .value("barrier", Finding::Kind::barrier);
  finding.def_ro("message", &Finding::message)
      .def_ro("kind", &Finding::kind)
      .def_prop_ro("node", [](const Finding& self) { return NodeObject{self.node}; })
      .def_ro("file", &Finding::file, "In the kernel's source; empty where that is not known.")
      .def_ro("line", &Finding::line)
      .def("__repr__", [](const Finding& self) { return self.message; });

  nb::class_<NodeInfo>(module, "NodeInfo", "One of `Graph.nodes`.")
      .def_prop_ro("handle",
                   [](const NodeInfo& self) {
                     return NodeObject{
                         self.handle, {}, self.kind + ' ' + core::in_quotes(self.name)};
                   })
      .def_ro("name", &NodeInfo::name)
      .def_ro("kind", &NodeInfo::kind)
      .def_prop_ro("predecessors",
                   [](const NodeInfo& self) {
                     std::vector<NodeObject> nodes;
                     for (const Node& node : self.predecessors) nodes.push_back({node});
                     return nodes;
                   })
      .def("__repr__", [](const NodeInfo& self) {
        return core::cat("<holdfast.NodeInfo ", self.kind, ' ', core::in_quotes(self.name), '>');
      });

  nb::class_<GraphObject> graph(
      module, "Graph", collected<GraphObject>(), nb::is_weak_referenceable(),
      "A checked, immutable graph: the template that execs and subgraphs are made from. Only\n"
      "`instantiate` and `to_native` need a GPU.");
  def_with_options(graph, "instantiate", &instantiate,
                   "A new exec in the current context, with buffers of its own.");
  def_with_options(graph, "explain", &ask<&Graph::explain, InstantiateOptions>,
                   "Why each edge exists, what the optimiser does, and what memory an exec owns.");
  def_with_options(graph, "scratch_bytes", &ask<&Graph::scratch_bytes, InstantiateOptions>,
                   "The size of the `Arena` that an exec needs.");
  graph
      .def("check", &ask<&Graph::check>,
           "The mistakes inside kernels that can be proved for the params' first values.")
      .def_prop_ro("nodes", &ask<&Graph::nodes>,
                   "The nodes as written, each after its predecessors.")
      .def("to_dot", &ask<&Graph::to_dot>, "The graph as written, in Graphviz's DOT language.")
      .def("to_native", &to_native, "The graph as a plain `cudaGraph_t`, with one set of buffers.")
      .def("save", &save_graph, "path"_a,
           "Writes all that the graph needs to one file. Arrays become ports.")
      .def_static(
          "open", &open_graph, "path"_a,
          "The graph that `save` wrote, in either language. Only launching it runs its code.")
      .def("__reduce__",
           [](nb::handle_t<GraphObject> self) {
             return nb::borrow<hint::Any>(call_python(helper("_pickling", "reduce"), self));
           })
      .def("__copy__", [](nb::handle_t<GraphObject> self) { return nb::borrow<hint::Self>(self); })
      .def("__deepcopy__", [](nb::handle_t<GraphObject> self,
                              const hint::Any& /*memo*/) { return nb::borrow<hint::Self>(self); })
      .def("__repr__",
           [](const GraphObject& self) {
             return core::cat("<holdfast.Graph of ", census_of(Internals::inside(*self)->outline()),
                              '>');
           })
      .def("_repr_mimebundle_", [](const GraphObject& self, const nb::kwargs& /*wishes*/) {
        return nb::borrow<hint::Any>(
            call_python(helper("_picture", "bundle"), ask<&Graph::to_dot>(self)));
      });
  def_find(graph);

  module.def(
      "from_capture",
      [](const hint::Function& function, const nb::args& args, const nb::kwargs& kwargs) {
        return from_capture(function, args, kwargs);
      },
      "The graph of what `function(*args, **kwargs)` launches with PyTorch, Triton, CuPy or Numba. "
      "It is\n"
      "called once, now, and none of that work runs. The graph owns the arrays, and keywords name "
      "them.");
  module.def(
      "from_native",
      [](const hint::Any& native, const nb::kwargs& kwargs) { return from_native(native, kwargs); },
      "A graph that does what a `cudaGraph_t` does, or a framework's graph that has one. It owns "
      "the\n"
      "arrays that are given by keywords, under those names.");
}

}  // namespace holdfast::detail::python
