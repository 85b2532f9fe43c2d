#include <holdfast/graph_builder.hpp>

#include <algorithm>

#include "api/located.hpp"
#include "cuda/driver.hpp"
#include "cuda/foreign.hpp"
#include "exec/built_graph.hpp"
#include "lifetime/release.hpp"
#include "lower/steps/embedded.hpp"
#include "record/operations.hpp"
#include "record/subgraph.hpp"

namespace holdfast::detail {
namespace {

using ir::Id;
using ir::Use;
using record::Recorder;
using Form = ir::Control::Form;

ir::Buffer buffer_of(ir::Storage storage, Space space, const Type* element, std::size_t count,
                     Where where) {
  ir::Buffer buffer;
  buffer.storage = storage;
  buffer.space = space;
  buffer.element = element;
  buffer.bytes = core::checked_bytes(*element, count, where);
  buffer.where = where;
  return buffer;
}

}  // namespace

Builder::Builder(Order order) : recorder_(lifetime::guarded(std::make_shared<Recorder>(order))) {}

Builder::Builder(std::shared_ptr<Recorder> recorder, std::uint32_t body)
    : recorder_(std::move(recorder)), body_(body) {}

Recorder& Builder::check(Where where) const {
  if (!recorder_) core::fail(where, "this builder was moved from");
  if (body_ < recorder_->body()) {
    core::fail(
        where,
        "this is an outer builder; inside a body, add to the builder that the body is given");
  }
  if (body_ != recorder_->body()) core::fail(where, "this builder's body has ended");
  return *recorder_;
}

Region Builder::buffer(Space space, const Contents& contents, Where where) const {
  Recorder& recorder = check(where);
  core::checked_bytes(*contents.element, contents.count, where);
  const Contents owned = core::owned(contents);
  ir::Buffer made = buffer_of(ir::Storage::owned, space, owned.element, owned.count, where);
  if (owned.data != nullptr) made.initial = {owned.owner, owned.data};
  return recorder.region(recorder.add_buffer(std::move(made)));
}

Region Builder::scratch(const Type* element, std::size_t count, Where where) const {
  Recorder& recorder = check(where);
  return recorder.region(
      recorder.add_buffer(buffer_of(ir::Storage::scratch, Space::device, element, count, where)));
}

Region Builder::port(std::string_view name, const Type* element, std::size_t count,
                     Where where) const {
  Recorder& recorder = check(where);
  ir::Buffer made = buffer_of(ir::Storage::port, Space::device, element, count, where);
  made.name = name;
  return recorder.region(recorder.add_buffer(std::move(made)));
}

Region Builder::port(std::string_view name, const Type* element, const Integer& count,
                     std::size_t most, Where where) const {
  Recorder& recorder = check(where);
  const Recorder::Transaction transaction(recorder);
  const Region whole = port(name, element, most, where);
  const ir::View part = recorder.view(window(whole, 0, count, where), Use::reads, where);
  recorder.give_window(part.buffer, {element, false, where},
                       part.window ? part.window->numbers.back() : value_of(count.bits));
  return recorder.region(part.buffer);
}

Region Builder::upload(const Contents& contents, Where where) const {
  const Recorder::Transaction transaction(check(where));
  return mirror(buffer(Space::host, contents, where), where);
}

Region Builder::mirror(const Region& source, Where where) const {
  Recorder& recorder = check(where);
  const Recorder::Transaction transaction(recorder);
  const ir::View from = recorder.view(source, Use::reads, where);
  const bool uploads = source.space == Space::host;
  ir::Buffer made = buffer_of(ir::Storage::owned, uploads ? Space::device : Space::host,
                              source.element, source.count, where);
  if (uploads) made.source = from;
  const Id to = recorder.add_buffer(std::move(made));
  if (from.window)
    recorder.give_window(to, {from.window->steps.back().element, false, where},
                         from.window->numbers.back());
  recorder.append(
      record::make_mirror(recorder, recorder.recording().as_given(to, Use::writes), from, where));
  return recorder.region(to);
}

void Builder::shape(const Region& buffer, std::span<const std::size_t> lengths, Where where) const {
  Recorder& recorder = check(where);
  recorder.give_shape(recorder.recording().find_buffer(buffer, where).buffer,
                      {lengths.begin(), lengths.end()});
}

Handle Builder::param(Value initial, Where where) const {
  Recorder& recorder = check(where);
  core::refuse_raw_pointer(initial, where);
  return recorder.handle(recorder.add_param({{}, where}, std::move(initial)));
}

/// Appends the operation that `make` returns, with its bodies; or nothing at all if anything
/// throws.
template <class Make>
Node Builder::add(Where where, const Make& make, std::span<const Body> bodies) const {
  Recorder& recorder = check(where);
  // A body may move from this builder.
  const std::shared_ptr<Recorder> kept = bodies.empty() ? nullptr : recorder_;
  const Recorder::Transaction transaction(recorder);
  ir::Operation operation = make(recorder);
  for (std::size_t i = 0; i < bodies.size(); ++i) {
    const Recorder::Body open(recorder, where);
    operation.bodies[i].scope = recorder.scope();
    auto inner = Internals::make<GraphBuilder>(Builder(kept, recorder.body()));
    bodies[i](inner);
  }
  return Internals::make<Node>(recorder.handle(recorder.append(std::move(operation))));
}

Node Builder::copy(const Region& to, const Region& from, Where where) const {
  return add(where, [&](Recorder& r) {
    return make_copy(r, r.view(to, Use::writes, where), r.view(from, Use::reads, where), where);
  });
}

Node Builder::copy_2d(const Region& to, const Region& from, const Copy2D& rectangle,
                      Where where) const {
  return add(where, [&](Recorder& r) {
    return make_copy_2d(r, r.view(to, Use::writes, where), r.view(from, Use::reads, where),
                        rectangle, where);
  });
}

Node Builder::fill(const Region& to, const Argument& value, Where where) const {
  return add(where, [&](Recorder& r) {
    const ir::View view = r.view(to, Use::writes, where);
    return record::make_fill(r.recording(), view, device_operand(r, value, where), where);
  });
}

Node Builder::kernel(const AnyKernel& kernel, const Shape& shape, Arguments arguments) const {
  return add(kernel.where, [&](Recorder& r) {
    return make_kernel(
        r,
        kernel.linked.address != nullptr
            ? api::at(kernel.where, [&] { return cuda::linked_kernel(kernel.linked); })
            : kernel.compiled,
        shape, arguments, kernel.where);
  });
}

Node Builder::transform(const Region& out, std::string_view lambda, Arguments arguments,
                        Where where) const {
  return add(where, [&](Recorder& r) {
    return make_transform(r, r.view(out, Use::writes, where), lambda, arguments,
                          cuda::current_architecture(), where);
  });
}

Node Builder::host(const Function& function, Arguments arguments) const {
  return add(function.where, [&](Recorder& r) { return make_host(r, function, arguments); });
}

Node Builder::capture(const Function& function, Arguments arguments) const {
  return add(function.where, [&](Recorder& r) { return make_capture(r, function, arguments); });
}

Node Builder::meet(const Event& event, bool records, Where where) const {
  return add(where, [&](Recorder& r) {
    const ir::EventUse use{Internals::inside(event), records};
    if (!use.event) core::fail(where, "this event was moved from");
    require_top_level(r, core::cat("this ", use.title(), " node"), where);
    return ir::Operation{use, {}, where};
  });
}

Node Builder::embed(cudaGraph_t graph, Where where) const {
  return add(where, [&](Recorder& r) {
    auto copy = api::at(where, [&] { return lower::copy_to_embed(graph, r.scope() != 0, where); });
    return ir::Operation{ir::Embedded{std::move(copy)}, {}, where};
  });
}

Node Builder::join(std::span<const Node> nodes, Where where) const {
  const Recorder::Transaction transaction(check(where));
  return add(where, [&](Recorder&) { return ir::Operation{ir::Marker{"join"}, {}, where}; })
      .after(nodes, where);
}

Node Builder::subgraph(const Graph& graph, std::span<const Tie> ties, Where where) const {
  Recorder& recorder = check(where);
  const auto& inner = Internals::inside(graph);
  if (!inner) core::fail(where, "this graph is empty: no builder made it");
  const Recorder::Transaction transaction(recorder);
  return Internals::make<Node>(recorder.handle(add_subgraph(
      recorder,
      {inner->outline(), [inner]() -> const ir::Recording& { return *inner->written().recording; }},
      ties, where)));
}

Node Builder::branch(const Region& flag, const Body& then, const Body& otherwise,
                     Where where) const {
  const std::array both{then, otherwise};
  const auto bodies = std::span(both).first(otherwise ? 2 : 1);
  return add(
      where,
      [&](Recorder& r) {
        return record::make_test(r.recording(), Form::branch, r.view(flag, Use::reads, where),
                                 bodies.size(), where);
      },
      bodies);
}

Node Builder::switch_on(const Region& index, std::span<const Body> bodies, Where where) const {
  return add(
      where,
      [&](Recorder& r) {
        return record::make_test(r.recording(), Form::switch_on, r.view(index, Use::reads, where),
                                 bodies.size(), where);
      },
      bodies);
}

Node Builder::while_loop(const Region& flag, const Body& body, Where where) const {
  return add(where,
             [&](Recorder& r) {
               return record::make_test(r.recording(), Form::while_loop,
                                        r.view(flag, Use::reads, where), 1, where);
             },
             {&body, 1});
}

Node Builder::repeat(const Count& count, const Body& body, Where where) const {
  return add(where, [&](Recorder& r) { return make_repeat(r, count, where); }, {&body, 1});
}

Graph Builder::build(Where where) const {
  const Recorder& recorder = check(where);
  if (body_ != 0) core::fail(where, "a body cannot be built on its own; build the outer builder");
  // Asking for the GPU starts CUDA, which does not survive a fork.
  const ir::Recording& recording = recorder.recording();
  const bool has_code =
      !recording.deferred.empty() || std::ranges::any_of(recording.nodes, [](const ir::Node& node) {
        return node.operation->means<ir::Launch>().has_value();
      });
  return Internals::make<Graph>(lifetime::guarded(std::make_shared<const exec::BuiltGraph>(
      recording, has_code ? cuda::current_architecture() : 0, where)));
}

}  // namespace holdfast::detail
