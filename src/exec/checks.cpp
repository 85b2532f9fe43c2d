#include "exec/checks.hpp"

#include <holdfast/memory.hpp>

#include <algorithm>

#include "ir/handles.hpp"

namespace holdfast::detail::exec {

std::string name_of(const ir::Recording& recording, const Region& buffer, Where where) {
  return ir::is_external(buffer) ? "this memory"
                                 : describe(recording, recording.find_buffer(buffer, where));
}

ir::View view_of(const ir::Recording& recording, const Region& buffer, Where where) {
  const auto extent = [&](const Region& region, Where at) -> ir::View {
    if (!ir::is_external(region)) return recording.find_buffer(region, at);
    const std::size_t bytes =
        region.window ? region.window->extent : region.count * region.element->size;
    const auto found = std::ranges::find_if(recording.buffers, [&](const ir::Buffer& one) {
      return one.origin == region.handle.origin && one.origin_offset == region.offset &&
             one.bytes == bytes;
    });
    if (found == recording.buffers.end())
      core::fail(at, "no node of this graph takes a window of this memory");
    return {static_cast<Id>(found - recording.buffers.begin()), ir::Use::reads, 0, bytes,
            region.element};
  };
  return ir::Conversion(recording, extent, where).view(buffer);
}

void refuse_scratch(const ir::Recording& recording, const ir::View& view, Where where) {
  if (recording.buffers[view.buffer].storage != ir::Storage::scratch) return;
  core::fail(
      where, describe(recording, view),
      " is scratch, so it has no memory or contents between launches; make it with device_buffer");
}

std::optional<ir::View> check_write(const ir::Recording& recording, const Region& buffer,
                                    const Contents& contents, Where where) {
  std::optional<ir::View> target;
  if (!ir::is_external(buffer)) target = recording.find_buffer(buffer, where);
  if (buffer.read_only)
    core::fail(where, "cannot write to ", name_of(recording, buffer, where), ": it is read-only");
  if (!core::same_type(*contents.element, *buffer.element)) {
    core::fail<core::WrongType>(where, "cannot write elements of ", core::spell(*contents.element),
                                " to ", name_of(recording, buffer, where));
  }
  const std::size_t count = contents.count + (contents.needs_nul ? 1 : 0);
  if (count != buffer.count) {
    core::fail(where, "cannot write ", core::counted(count, "element"),
               contents.needs_nul ? " (with the text's NUL)" : "", " to the ", buffer.count, " of ",
               name_of(recording, buffer, where));
  }
  return target;
}

ir::View check_bind(const IndexedPlan& indexed, const Region& buffer, const Region& memory,
                    Where where) {
  if (ir::is_external(buffer))
    core::fail(where, "only a buffer can be bound, not memory or a module's variable");
  const ir::Recording& recording = indexed.recording();
  const ir::View view = view_of(recording, buffer, where);
  const auto refuse = [&](const auto&... why) {
    core::fail(where, "cannot bind ", describe(recording, view), ": ", why...);
  };
  refuse_scratch(recording, view, where);
  const bool is_varying_port =
      view.window && recording.buffers[view.buffer].storage == ir::Storage::port;
  if (!recording.is_as_given(view) || (view.window && !is_varying_port) ||
      (recording.buffers[view.buffer].origin && !recording.buffers[view.buffer].is_tied())) {
    refuse("only a whole buffer of the graph's own can be bound, not a slice",
           view.window ? " or a window" : "");
  }
  if (!ir::is_external(memory)) refuse("the memory is empty");
  if (memory.count != recording.count(view) && !is_varying_port) {
    refuse("it has ", core::counted(recording.count(view), "element"), ", and the memory has ",
           memory.count);
  }
  if (memory.read_only && indexed.usage[view.buffer].written)
    refuse("the graph writes it, and the memory is const");
  if (memory.space != buffer.space)
    refuse("a device buffer takes DeviceMemory, and a host buffer HostMemory");
  if (!core::same_type(*memory.element, *buffer.element))
    core::fail<core::WrongType>(where, "cannot bind ", describe(recording, view),
                                ": the memory holds ", core::spell(*memory.element));
  if (recording.buffers[view.buffer].is_tied()) {
    const std::string why =
        why_it_stays(recording, view.buffer, reinterpret_cast<std::uintptr_t>(address_of(memory)));
    if (!why.empty()) refuse(why);
  }
  const std::size_t alignment = std::max(indexed.usage[view.buffer].alignment,
                                         recording.buffers[view.buffer].element->alignment);
  if (reinterpret_cast<std::uintptr_t>(address_of(memory)) % alignment != 0 &&
      (view.element != nullptr || indexed.usage[view.buffer].alignment > 1))
    refuse("the graph takes it for a type that needs an alignment of ", alignment,
           ", which the memory lacks");
  return ir::extent_of(view);
}

void check_overlaps(const IndexedPlan& indexed, std::vector<Extent> extents, Where where) {
  const ir::Recording& recording = indexed.recording();
  std::ranges::sort(extents, {}, &Extent::begin);
  std::array<Extent, 4> furthest{};  // so far, for each mix of bound and written
  for (const Extent& extent : extents) {
    const unsigned mix =
        (extent.bound ? 1U : 0U) | (indexed.usage[extent.buffer].written ? 2U : 0U);
    for (unsigned other = 0; other < furthest.size(); ++other) {
      if ((mix | other) != 3 || furthest.at(other).end <= extent.begin) continue;
      core::fail(
          where,
          "these buffers are bound to overlapping memory, and the graph writes to one of them:\n  ",
          describe(recording, recording.whole(furthest.at(other).buffer)), "\n  ",
          describe(recording, recording.whole(extent.buffer)));
    }
    if (extent.end > furthest.at(mix).end) furthest.at(mix) = extent;
  }
}

}  // namespace holdfast::detail::exec
