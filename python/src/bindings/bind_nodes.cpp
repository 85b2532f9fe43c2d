// A node's modifiers.
#include "bindings/bindings.hpp"
#include "ir/describe.hpp"
#include "record/recorder.hpp"

namespace holdfast::detail::python {
namespace {

/// `change(node, reader)`. Once the builder is gone, the library refuses.
template <class Change>
NodeObject changed(const NodeObject& self, const Change& change) {
  Shares none;
  const std::shared_ptr<Ledger> ledger = self.ledger.lock();
  change(self.node, ledger ? Reader(*ledger, here()) : Reader(none, here()));
  return self;
}

std::string repr_of(const NodeObject& self) {
  const Handle& handle = Internals::inside(self.node);
  const record::Recorder* const builder = std::get<record::Recorder*>(handle.origin->is);
  const bool is_known = builder != nullptr && handle.index < builder->recording().nodes.size();
  return core::cat("<holdfast.Node ",
                   is_known             ? ir::describe_node(builder->recording(), handle.index)
                   : self.label.empty() ? core::cat('#', handle.index + 1)
                                        : self.label,
                   '>');
}

template <bool Writes>
NodeObject declare(const NodeObject& self, const nb::args& buffers) {
  return changed(self, [&](const Node& node, const Reader& reader) {
    if (buffers.empty()) core::fail(reader.where, "name at least one buffer");
    std::vector<Region> regions;
    for (const nb::handle buffer : buffers) regions.push_back(reader.region(buffer));
    (node.*Erased::declare)(regions, Writes, reader.where);
  });
}

}  // namespace

std::vector<Node> nodes_from(const nb::args& nodes, Where where) {
  std::vector<Node> all;
  for (const nb::handle object : nodes) {
    const auto* node = inside_of<NodeObject>(object);
    if (node == nullptr)
      core::fail<core::WrongType>(where, "expected a node, got ", class_name(object));
    all.push_back(node->node);
  }
  return all;
}

void bind_nodes(nb::module_& module) {
  nb::class_<NodeObject>(
      module, "Node",
      "One operation of a graph. Each modifier changes the builder, and returns the node.")
      .def(
          "after",
          [](const NodeObject& self, const nb::args& nodes) {
            return self.node.after(nodes_from(nodes, here()), here()), self;
          },
          "nodes"_a, "Runs it after others of the same builder or body.")
      .def(
          "named",
          [](const NodeObject& self, const std::string& name) {
            return self.node.named(name, here()), self;
          },
          "name"_a, "Names it for `find`, messages, pictures and profilers.")
      .def(
          "priority",
          [](const NodeObject& self, int priority) {
            return self.node.priority(priority, here()), self;
          },
          "priority"_a, "CUDA's priority for its kernels. Lower is sooner.")
      .def(
          "memoize",
          [](const NodeObject& self, std::size_t most) {
            return self.node.memoize(most, here()), self;
          },
          "most"_a = 64,
          "Promises that a capture's function depends on its arguments alone, so that an exec may "
          "reuse\nwhat it recorded for the last `most` of those.")
      .def(
          "keep",
          [](const NodeObject& self, const hint::Any& owner) {
            return changed(self, [&](const Node& node, const Reader& reader) {
              node.keep(reader.keep(nb::make_tuple(
                            owner, call_python(helper("_calls", "anchors_in"), owner))),
                        reader.where);
            });
          },
          "owner"_a, "Keeps `owner` alive as long as any graph or launch has this node.")
      .def("__eq__",
           [](const NodeObject& self, nb::handle other) {
             const auto* node = inside_of<NodeObject>(other);
             return node != nullptr && node->node == self.node;
           })
      .def("__repr__", &repr_of)
      .def("__hash__", [](const NodeObject& self) { return Internals::inside(self.node).index; })
      .def("reads", &declare<false>, "buffers"_a,
           "Declares that it only reads these. It is then trusted to touch no buffer that it does "
           "not name.")
      .def("writes", &declare<true>, "buffers"_a, "As `reads`, for buffers that it writes.");
}

}  // namespace holdfast::detail::python
