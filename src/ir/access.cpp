#include "ir/access.hpp"

#include "core/limits.hpp"
#include "core/text.hpp"

namespace holdfast::detail::ir {

constexpr std::uint64_t real_memory = Access::print_order + 1;

Access access_of(const code::Code& code, code::VariableUse use) {
  if (code.is_loaded_by_others()) {  // whoever loaded it can take their addresses
    const std::span<const std::byte> memory = code.memory_of(use.number);
    const auto begin = reinterpret_cast<std::uintptr_t>(memory.data());
    return {real_memory, begin, begin + memory.size(), none, use.writes};
  }
  Access access{.space = std::uint64_t{1} << 63U | reinterpret_cast<std::uintptr_t>(&code),
                .writes = use.writes};
  if (use.number == code::VariableUse::all) return access;
  access.begin = use.number * core::limits::buffer_bytes;
  access.end = access.begin + core::limits::buffer_bytes;
  return access;
}

std::uint64_t base_of(const Buffer& buffer) {
  if (!buffer.origin) return 0;
  if (const auto* allocation = std::get_if<Allocation>(&buffer.origin->is)) {
    return reinterpret_cast<std::uintptr_t>(allocation->data) + buffer.origin_offset;
  }
  return std::get<Global>(buffer.origin->is)->number * core::limits::buffer_bytes +
         buffer.origin_offset;
}

Access whole_of(const Recording& recording, Id buffer) {
  const Buffer& own = recording.buffers[buffer];
  Access access = access_of(recording, recording.whole(buffer));
  const auto* allocation = own.origin ? std::get_if<Allocation>(&own.origin->is) : nullptr;
  access.begin -= own.origin_offset;
  access.end = access.begin + (allocation != nullptr ? allocation->bytes
                               : own.origin          ? std::get<Global>(own.origin->is)->bytes
                                                     : own.bytes);
  return access;
}

Access access_of(const Recording& recording, const View& view) {
  const Buffer& buffer = recording.buffers[view.buffer];
  const std::uint64_t begin = base_of(buffer) + view.offset;
  const std::size_t bytes = view.window ? view.window->extent : view.bytes;
  Access access{view.buffer,      begin, begin + bytes, view.buffer, view.use == Use::writes,
                view.window.get()};
  if (buffer.storage == Storage::memory) {
    access.space = real_memory;
  } else if (buffer.storage == Storage::global) {
    access.space = access_of(*std::get<Global>(buffer.origin->is)->code, {}).space;
  } else if (view.bytes > 0 && access.end == buffer.bytes) {
    access.end = Access::all;  // spares the search for conflicts a boundary
  }
  return access;
}

std::string why_it_stays(const Recording& recording, Id buffer, std::uint64_t address) {
  const Imported& tie = *recording.buffers[buffer].imported;
  const Access own = access_of(recording, recording.whole(buffer));
  if (!tie.stays.empty()) return std::string(tie.stays);
  if ((address - own.begin) % tie.alignment != 0)
    return core::cat(
        "its kernels may rely on its alignment, so the two addresses must differ by a multiple of ",
        tie.alignment);
  for (Id other = 0; other < recording.buffers.size(); ++other) {
    if (other != buffer && own.overlaps(access_of(recording, recording.whole(other))))
      return "the graph uses its memory under another name too, which would not follow";
  }
  return {};
}

}  // namespace holdfast::detail::ir
