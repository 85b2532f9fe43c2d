#include "ir/recording.hpp"

#include <algorithm>

#include "core/overloaded.hpp"
#include "ir/operation.hpp"

namespace holdfast::detail::ir {
namespace {

template <class Item>
Id find(const Recording& recording, const std::vector<Item>& items, const detail::Handle& handle,
        std::string_view noun, Where where) {
  if (!handle.origin) core::fail(where, "this ", noun, " is empty: no builder made it");
  if (handle.origin != recording.identity) {
    core::fail(where, "this ", noun, " belongs to another graph");
  }
  if (handle.index >= items.size() || items[handle.index].serial != handle.serial) {
    core::fail(where, "this ", noun,
               " is not in the graph: it was added after build(), or by a body that threw");
  }
  return handle.index;
}

}  // namespace

const Type& Recording::type_of(const Operand& operand) const {
  return *core::match(
      operand, [](const Value& value) { return value.type; },
      [&](const View& view) { return &element(view); },
      [&](ParamUse use) { return initial_values[use.param].type; },
      [](const DerivedPointer& derived) { return derived->result; });
}

View Recording::find_buffer(const detail::Region& region, Where where) const {
  const Id id = find(*this, buffers, region.handle, "buffer", where);
  const Buffer& buffer = buffers[id];
  const bool is_cast = !core::same_type(*region.element, *buffer.element);
  if (region.space != buffer.space || (is_cast && !region.is_cast)) {
    core::fail(where, "this buffer's handle has another element type or space than the buffer");
  }
  const std::size_t bytes =
      region.window ? region.window->extent : region.count * region.element->size;
  if (std::max(region.offset, region.count) > buffer.bytes ||
      region.offset + bytes > buffer.bytes) {
    core::fail(where, "this buffer's handle reaches past the end of the buffer");
  }
  return {id, Use::reads, region.offset, bytes, is_cast ? region.element : nullptr};
}

bool Recording::is_as_given(const View& view) const {
  const Buffer& buffer = buffers[view.buffer];
  return view.bytes == buffer.bytes && !moves(view.window.get()) &&
         same_size(view.window.get(), buffer.window.get());
}

Id Recording::find_param(const detail::Handle& handle, Where where) const {
  return find(*this, params, handle, "param", where);
}

Id Recording::find_node(const detail::Handle& handle, Where where) const {
  return find(*this, nodes, handle, "node", where);
}

std::vector<Usage> usage_of_buffers(const Recording& recording) {
  std::vector<Usage> usage(recording.buffers.size());
  for (Id id = 0; id < usage.size(); ++id) usage[id].alignment = recording.buffers[id].alignment;
  const auto note = [&](const View& view) {
    usage[view.buffer].used = true;
    if (view.element != nullptr)
      usage[view.buffer].alignment =
          std::max(usage[view.buffer].alignment, view.element->alignment);
    if (view.use == Use::writes) usage[view.buffer].written = true;
  };
  for (const Node& node : recording.nodes) {
    for_each<View>(node.operation->operands, note);
    std::ranges::for_each(node.declared, note);
    for (const Reached& reached : node.reached) {
      if (reached.is_certain) note(reached.view);
    }
    const auto* launch = std::get_if<KernelLaunch>(&node.operation->kind);
    for (std::size_t i = 0; launch != nullptr && i < launch->kernel->parameters.size(); ++i) {
      const auto* view = std::get_if<View>(&node.operation->operands[i]);
      const std::size_t needed = launch->kernel->parameters[i].pointee.alignment;
      if (view != nullptr && needed > recording.element(*view).alignment)
        usage[view->buffer].alignment = std::max(usage[view->buffer].alignment, needed);
    }
  }
  return usage;
}

bool is_external(const detail::Region& region) {
  return region.handle.origin &&
         !std::holds_alternative<record::Recorder*>(region.handle.origin->is);
}

}  // namespace holdfast::detail::ir
