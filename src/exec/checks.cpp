#include "exec/checks.hpp"

#include <algorithm>

namespace holdfast::detail::exec {

std::string name_of(const ir::Recording& recording, const Region& buffer, Where where) {
  return ir::is_external(buffer) ? "this memory"
                                 : describe(recording, recording.find_buffer(buffer, where));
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
  if (!ir::is_external(buffer)) {
    target = recording.find_buffer(buffer, where);
    if (const auto& source = recording.buffers[target->buffer].source) {
      target->buffer = source->buffer;
      target->offset += source->offset;
    }
  }
  if (buffer.read_only)
    core::fail(where, "cannot write to ", name_of(recording, buffer, where), ": it is read-only");
  if (!core::same_type(*contents.element, *buffer.element)) {
    core::fail(where, "cannot write elements of ", core::spell(*contents.element), " to ",
               name_of(recording, buffer, where));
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
  const ir::View view = recording.find_buffer(buffer, where);
  const auto refuse = [&](const auto&... why) {
    core::fail(where, "cannot bind ", describe(recording, view), ": ", why...);
  };
  refuse_scratch(recording, view, where);
  if (view.bytes != recording.buffers[view.buffer].bytes || recording.buffers[view.buffer].origin) {
    refuse("only a whole buffer of the graph's own can be bound, not a slice");
  }
  if (!ir::is_external(memory)) refuse("the memory is empty");
  if (memory.count != recording.count(view)) {
    refuse("it has ", core::counted(recording.count(view), "element"), ", and the memory has ",
           memory.count);
  }
  if (memory.read_only && indexed.usage[view.buffer].written)
    refuse("the graph writes it, and the memory is const");
  if (memory.space != buffer.space)
    refuse("a device buffer takes DeviceMemory, and a host buffer HostMemory");
  if (!core::same_type(*memory.element, *buffer.element))
    refuse("the memory holds ", core::spell(*memory.element));
  return view;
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
