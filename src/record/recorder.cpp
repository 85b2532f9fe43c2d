#include "record/recorder.hpp"

#include <gsl/narrow>

#include <algorithm>

#include "core/limits.hpp"
#include "core/overloaded.hpp"
#include "ir/access.hpp"
#include "ir/describe.hpp"

namespace holdfast::detail::record {
namespace {

template <class Item>
Id push(std::vector<Item>& items, Item item, std::uint32_t serial) {
  item.serial = serial;
  items.push_back(std::move(item));
  return gsl::narrow<Id>(items.size() - 1);
}

}  // namespace

Recorder::Recorder(Order order) {
  identity_ = recording_.identity = std::make_shared<detail::Origin>(detail::Origin{this});
  recording_.scopes.push_back({.order = order});
}

Recorder::Recorder(Recording recording) : recording_(std::move(recording)), serial_(ir::no_handle) {
  for (Id id = 0; id < recording_.buffers.size(); ++id) {
    if (recording_.buffers[id].origin) externals_.emplace(key_of(recording_.buffers[id]), id);
  }
}

Recorder::~Recorder() {
  if (identity_) *std::get_if<Recorder*>(&identity_->is) = nullptr;
}

Recorder& Recorder::of(const detail::Handle& handle, std::string_view noun, Where where) {
  if (!handle.origin) core::fail(where, "this ", noun, " is empty: no builder made it");
  Recorder* const* recorder = std::get_if<Recorder*>(&handle.origin->is);
  if (recorder == nullptr) core::fail(where, "memory and module variables cannot be named");
  if (*recorder == nullptr) {
    core::fail(where, "this ", noun, " cannot be changed, because its builder is gone");
  }
  return **recorder;
}

Recorder::Transaction::Transaction(Recorder& recorder)
    : recorder_(recorder),
      buffers_(recorder.recording_.buffers.size()),
      aliases_(recorder.recording_.aliases.size()),
      params_(recorder.recording_.params.size()),
      nodes_(recorder.recording_.nodes.size()),
      scopes_(recorder.recording_.scopes.size()),
      sequence_(recorder.recording_.scopes[recorder.scope_].sequence.size()),
      deferred_(recorder.recording_.deferred.size()),
      deferred_nodes_(recorder.recording_.deferred_nodes),
      depth_(recorder.recording_.subgraph_depth) {}

Recorder::Transaction::~Transaction() {
  if (std::uncaught_exceptions() == exceptions_) return;
  Recording& recording = recorder_.recording_;
  for (; recording.buffers.size() > buffers_; recording.buffers.pop_back()) {
    if (recording.buffers.back().origin)
      recorder_.externals_.erase(key_of(recording.buffers.back()));
  }
  recording.aliases.resize(aliases_);
  recording.params.resize(params_);
  recording.initial_values.resize(params_);
  recording.nodes.resize(nodes_);
  recording.scopes.resize(scopes_);
  recording.scopes[recorder_.scope_].sequence.resize(sequence_);
  recording.deferred.resize(deferred_);
  recording.deferred_nodes = deferred_nodes_;
  recording.subgraph_depth = depth_;
  ++recorder_.serial_;
}

Recorder::Body::Body(Recorder& recorder, Where where)
    : recorder_(recorder),
      outer_scope_(recorder.scope_),
      outer_body_(recorder.body_),
      outer_first_node_(recorder.first_node_of_body_) {
  const Scope& outer = recorder.recording_.scopes[outer_scope_];
  recorder.scope_ = recorder.add_scope({.order = outer.order, .depth = outer.depth + 1}, where);
  recorder.body_ = ++recorder.bodies_;
  recorder.first_node_of_body_ = recorder.recording_.nodes.size();
}

Recorder::Body::~Body() {
  recorder_.scope_ = outer_scope_;
  recorder_.body_ = outer_body_;
  recorder_.first_node_of_body_ = outer_first_node_;
}

Recorder::ExternalKey Recorder::key_of(const Buffer& buffer) {
  return {buffer.origin.get(), buffer.origin_offset, buffer.bytes, buffer.read_only};
}

View Recorder::extent(const detail::Region& region, Where where) {
  if (!ir::is_external(region)) return recording_.find_buffer(region, where);
  Buffer buffer;
  buffer.space = region.space;
  buffer.element = region.element;
  buffer.bytes = region.window ? region.window->extent : region.count * region.element->size;
  buffer.origin = region.handle.origin;
  buffer.origin_offset = region.offset;
  buffer.read_only = region.read_only;
  if (const auto* global = std::get_if<ir::Global>(&buffer.origin->is)) {
    buffer.storage = Storage::global;
    buffer.name = (*global)->name;
    buffer.where = (*global)->where;
  } else {
    buffer.storage = Storage::memory;
    buffer.where = std::get<ir::Allocation>(buffer.origin->is).where;
  }
  View found = recording_.whole(add_buffer(std::move(buffer)));
  if (!core::same_type(recording_.element(found), *region.element)) found.element = region.element;
  return found;
}

ir::Conversion Recorder::conversion(Where where) {
  return {recording_, [this](const detail::Region& region, Where at) { return extent(region, at); },
          where};
}

View Recorder::view(const detail::Region& region, Use use, Where where) {
  View found = region.window ? conversion(where).view(region) : extent(region, where);
  if (use == Use::writes && (region.read_only || recording_.buffers[found.buffer].read_only)) {
    core::fail(where, "cannot write to ", describe(recording_, found), ": it is read-only");
  }
  found.use = use;
  return found;
}

Operand Recorder::operand(const detail::Argument& argument, Where where) {
  if (const auto* region = std::get_if<detail::Region>(&argument))
    return view(*region, region->read_only ? Use::reads : Use::writes, where);
  return conversion(where).operand(argument);
}

detail::Handle Recorder::handle(Id index) const { return {recording_.identity, index, serial_}; }

detail::Region Recorder::region(Id buffer) const {
  return region_for(recording_, recording_.as_given(buffer));
}

Id Recorder::add_buffer(Buffer buffer) {
  if (buffer.origin) {
    const auto [known, fresh] =
        externals_.try_emplace(key_of(buffer), gsl::narrow<Id>(recording_.buffers.size()));
    if (!fresh) return known->second;
  }
  buffer.namesakes = buffers_made_[{buffer.where.file_name(), buffer.where.line(), buffer.space}]++;
  return push(recording_.buffers, std::move(buffer), serial_);
}

void Recorder::give_window(Id buffer, const Narrowing& step, Operand count) {
  Buffer& made = recording_.buffers[buffer];
  made.window = std::make_shared<const ir::Window>(
      ir::Window{made.bytes, {step}, {value_of(0), std::move(count)}});
}

void Recorder::add_alias(Alias alias) { push(recording_.aliases, std::move(alias), serial_); }

Id Recorder::add_param(Param param, Value initial) {
  recording_.initial_values.push_back(std::move(initial));
  return push(recording_.params, std::move(param), serial_);
}

Id Recorder::add_scope(Scope scope, Where where) {
  if (scope.depth > core::limits::body_nesting) {
    core::fail(where, "bodies nest deeper than the limit of ", core::limits::body_nesting);
  }
  recording_.scopes.push_back(std::move(scope));
  return gsl::narrow<Id>(recording_.scopes.size() - 1);
}

void Recorder::require_room(std::size_t nodes, Where where) const {
  if (recording_.nodes.size() + recording_.deferred_nodes + nodes > core::limits::nodes) {
    core::fail(where, "the graph would have more than the limit of ", core::limits::nodes,
               " nodes");
  }
}

void Recorder::note_subgraph_depth(std::size_t depth, Where where) {
  if (depth > core::limits::subgraph_nesting) {
    core::fail(where, "subgraphs nest deeper than the limit of ", core::limits::subgraph_nesting);
  }
  recording_.subgraph_depth = std::max(recording_.subgraph_depth, depth);
}

void Recorder::defer(ir::DeferredSubgraph subgraph, std::size_t nodes) {
  recording_.deferred.push_back(std::move(subgraph));
  recording_.deferred_nodes += nodes;
}

void Recorder::fill_subgraph(Id end, Node::Range nodes, const std::vector<Id>& sequence) {
  recording_.nodes[end].inlined = nodes;
  std::vector<Id>& outer = recording_.scopes[recording_.nodes[end].scope].sequence;
  outer.insert(std::find(outer.rbegin(), outer.rend(), end).base() - 1, sequence.begin(),
               sequence.end());
}

Id Recorder::add_node(Node node) { return push(recording_.nodes, std::move(node), serial_); }

Id Recorder::add_node(Operation operation) {
  Node node;
  node.operation = std::make_shared<const Operation>(std::move(operation));
  node.scope = scope_;
  return add_node(std::move(node));
}

Id Recorder::append(Operation operation) {
  require_room(1, operation.where);
  const Id node = add_node(std::move(operation));
  recording_.scopes[scope_].sequence.push_back(node);
  return node;
}

void Recorder::name_buffer(const View& view, std::string_view name) {
  Buffer& buffer = recording_.buffers[view.buffer];
  if (recording_.is_as_given(view) && view.element == nullptr) {
    buffer.name = name;
  } else if (!name.empty()) {
    add_alias({{std::string(name)}, view});
  }
}

void Recorder::name_param(Id param, std::string_view name) { recording_.params[param].name = name; }

Id Recorder::changeable(const detail::Handle& node, Where where) const {
  const Id id = recording_.find_node(node, where);
  if (id < first_node_of_body_) {
    core::fail(where, describe_node(recording_, id),
               " is outside the body that is being added, so it cannot be changed now");
  }
  return id;
}

void Recorder::name_node(Id node, std::string_view name) { recording_.nodes[node].name = name; }

void Recorder::memoize(Id node, std::size_t most, Where where) {
  if (!std::holds_alternative<ir::Capture>(recording_.operation(node).kind))
    core::fail(where, "only a capture node can be memoized, and not ",
               describe_node(recording_, node));
  recording_.nodes[node].memoized = most;
}

void Recorder::keep(Id node, Owner owner) {
  recording_.nodes[node].kept.push_back(std::move(owner));
}

void Recorder::order_after(Id node, gsl::span<const Id> earlier, Where where) {
  for (const Id other : earlier) {
    if (other == node)
      core::fail(where, "a cycle: ", describe_node(recording_, node), " cannot be after itself");
    if (recording_.nodes[other].scope != recording_.nodes[node].scope) {
      core::fail(where, describe_node(recording_, node), " cannot be after ",
                 describe_node(recording_, other),
                 ": an edge cannot enter or leave a body, so order the branch or loop itself");
    }
  }
  const bool is_subgraph = recording_.nodes[node].inlined.has_value();
  std::vector<Id>& after = recording_.nodes[is_subgraph ? node - 1 : node].after;
  after.insert(after.end(), earlier.begin(), earlier.end());
}

void Recorder::declare(Id id, gsl::span<const View> views) {
  Node& node = recording_.nodes[id];
  std::ranges::transform(views, std::back_inserter(node.declared), ir::extent_of);
  if (node.inlined) declare(id - 1, views);
  // What the library's own nodes touch is known, not inferred, so a declaration only adds to it.
  if (!node.operation->runs_users_code()) return;

  const auto is_declared = [&](const View& view) {
    return std::ranges::any_of(views, [&](const View& other) {
      return access_of(recording_, view).overlaps(access_of(recording_, other));
    });
  };
  Operation changed = *node.operation;  // graphs already built share the original
  changed.operands = ir::rewritten(std::move(changed.operands),
                                   core::Overloaded{[&](View view) {
                                                      if (is_declared(view))
                                                        view.use = Use::declared;
                                                      return view;
                                                    },
                                                    [](ParamUse use) { return use; }});
  node.operation = std::make_shared<const Operation>(std::move(changed));
}

}  // namespace holdfast::detail::record
