// The modifiers of buffers, params and nodes, and finding them by name.
#include <holdfast/detail/find.hpp>

#include "ir/describe.hpp"
#include "ir/names.hpp"
#include "record/recorder.hpp"

namespace holdfast {

using namespace detail;

using ir::Id;
using record::Recorder;

void detail::name_buffer(const Region& region, std::string_view name, Where where) {
  Recorder& recorder = Recorder::of(region.handle, "buffer", where);
  recorder.name_buffer(recorder.view(region, ir::Use::reads, where), name);
}

void detail::name_param(const Handle& param, std::string_view name, Where where) {
  Recorder& recorder = Recorder::of(param, "param", where);
  recorder.name_param(recorder.recording().find_param(param, where), name);
}

void Node::check(Where where) const {
  Recorder::of(inside_, "node", where).changeable(inside_, where);
}

Node Node::after(std::span<const Node> nodes, Where where) const {
  Recorder& recorder = Recorder::of(inside_, "node", where);
  std::vector<Id> earlier;
  for (const Node& node : nodes)
    earlier.push_back(recorder.recording().find_node(node.inside_, where));
  recorder.order_after(recorder.changeable(inside_, where), earlier, where);
  return *this;
}

Node Node::named(std::string_view name, Where where) const {
  Recorder& recorder = Recorder::of(inside_, "node", where);
  recorder.name_node(recorder.changeable(inside_, where), name);
  return *this;
}

Node Node::priority(int priority, Where where) const {
  Recorder& recorder = Recorder::of(inside_, "node", where);
  recorder.set_priority(recorder.changeable(inside_, where), priority);
  return *this;
}

Node Node::memoize(std::size_t most, Where where) const {
  Recorder& recorder = Recorder::of(inside_, "node", where);
  recorder.memoize(recorder.changeable(inside_, where), most, where);
  return *this;
}

Node Node::keep_owner(Owner owner, Where where) const {
  Recorder& recorder = Recorder::of(inside_, "node", where);
  recorder.keep(recorder.changeable(inside_, where), std::move(owner));
  return *this;
}

Node Node::declare(const std::vector<detail::Region>& regions, bool writes, Where where) const {
  Recorder& recorder = Recorder::of(inside_, "node", where);
  const Id node = recorder.changeable(inside_, where);
  const Recorder::Transaction transaction(recorder);
  std::vector<ir::View> views;
  views.reserve(regions.size());
  for (const auto& region : regions)
    views.push_back(recorder.view(region, writes ? ir::Use::writes : ir::Use::reads, where));
  recorder.declare(node, views);
  return *this;
}

detail::Region detail::find_buffer(const ir::Recording& graph, std::string_view name,
                                   const Region& like, Where where) {
  const ir::View view = ir::buffer_named(graph, name, where);
  const ir::Buffer& buffer = graph.buffers[view.buffer];
  if (buffer.space != like.space || !core::same_type(graph.element(view), *like.element)) {
    core::fail(where, "find: expected a ", like.space == Space::device ? "device" : "host",
               " buffer of ", core::spell(*like.element), ", but ", core::in_quotes(name), " is ",
               describe(graph, view));
  }
  return ir::region_for(graph, view);
}

detail::Handle detail::find_param(const ir::Recording& graph, std::string_view name,
                                  const Type* type, Where where) {
  const Id param = ir::param_named(graph, name, where);
  if (!core::same_type(*graph.initial_values[param].type, *type)) {
    core::fail(where, "find: expected a param of ", core::spell(*type), ", but ",
               core::in_quotes(name), " is ", describe(graph, ir::ParamUse{param}));
  }
  return {graph.identity, param, graph.params[param].serial};
}

detail::Handle detail::find_node(const ir::Recording& graph, std::string_view name, Where where) {
  const Id node = ir::node_named(graph, name, where);
  return {graph.identity, node, graph.nodes[node].serial};
}

}  // namespace holdfast
