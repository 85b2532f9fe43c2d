#include <algorithm>

#include "optimize/passes.hpp"

namespace holdfast::detail::optimize {

Plan lay_out(Plan plan) {
  constexpr std::size_t alignment = 256;  // what cudaMalloc gives, and libraries count on
  const std::vector<ir::Buffer>& buffers = plan.recording->buffers;
  const auto is_ours = [&](Id id) {
    const ir::Storage storage = buffers[id].storage;
    return (storage == ir::Storage::owned || storage == ir::Storage::scratch) &&
           plan.homes[id] != ir::none;
  };
  std::vector<std::size_t> sizes(buffers.size());
  for (Id id = 0; id < buffers.size(); ++id) {
    if (is_ours(id)) sizes[plan.homes[id]] = std::max(sizes[plan.homes[id]], buffers[id].bytes);
  }

  ir::Layout layout{std::vector(buffers.size(), ir::Layout::nowhere)};
  for (const ir::Storage storage : {ir::Storage::owned, ir::Storage::scratch}) {
    for (Id id = 0; id < buffers.size(); ++id) {
      if (buffers[id].storage != storage || plan.homes[id] != id) continue;
      std::size_t& end =
          buffers[id].space == Space::device ? layout.device_bytes : layout.host_bytes;
      layout.offsets[id] = end;
      end += core::round_up(sizes[id], alignment);
      if (storage == ir::Storage::scratch) layout.scratch_bytes += end - layout.offsets[id];
    }
  }
  for (Id id = 0; id < buffers.size(); ++id) {
    if (is_ours(id)) layout.offsets[id] = layout.offsets[plan.homes[id]];
  }
  plan.layout = std::move(layout);
  return plan;
}

}  // namespace holdfast::detail::optimize
