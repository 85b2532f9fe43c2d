#include "exec/storage.hpp"

#include <gsl/util>

#include <algorithm>
#include <cstring>

#include "ir/describe.hpp"
#include "lifetime/memory.hpp"

namespace holdfast::detail::exec {
namespace {

using ir::Buffer;

ir::Place place_of(const cuda::Context& context, const detail::Origin& origin, std::size_t offset,
                   std::size_t bytes, Space space, Where where) {
  if (const auto* global = std::get_if<ir::Global>(&origin.is))
    return {cuda::variable_address(context, *(*global)->code, (*global)->symbol) + offset};
  const auto& allocation = std::get<ir::Allocation>(origin.is);
  ir::Place place{allocation.data + offset, space};
  if (bytes == 0) return place;
  place.allocation = cuda::allocation_at(place.address);
  for (const std::byte* end : {place.address, place.address + bytes - 1}) {
    cudaPointerAttributes found{};
    cuda::call<cudaPointerGetAttributes>(&found, static_cast<const void*>(end));
    if (found.type ==
        (space == Space::device ? cudaMemoryTypeUnregistered : cudaMemoryTypeDevice)) {
      core::fail(where, "the ", space == Space::device ? "DeviceMemory" : "HostMemory", " from ",
                 core::place(allocation.where),
                 end == place.address ? " does not start in " : " does not end in ",
                 space == Space::device ? "device" : "host", " memory");
    }
    place.kernels_reach = place.kernels_reach && found.type != cudaMemoryTypeUnregistered &&
                          found.devicePointer == end;
  }
  return place;
}

/// An allocation that grows may have gaps, and end in one.
ir::Place place_of_watched(const Buffer& buffer) {
  const auto& [address, allocation] = buffer.imported->watches[0];
  cudaPointerAttributes found{};
  cuda::call<cudaPointerGetAttributes>(&found, static_cast<const void*>(address));
  return {std::get<ir::Allocation>(buffer.origin->is).data + buffer.origin_offset, buffer.space,
          found.devicePointer == address, allocation};
}

void refuse_if_freed(const ir::Recording& recording, const Storage::Watched& watched, Where where) {
  if (cuda::allocation_at(watched.address) == watched.allocation) return;
  const auto uses_it = [&](const ir::Node& node) {
    bool uses = false;
    ir::for_each<ir::View>(node.operation->operands, [&](const ir::View& view) {
      uses = uses || view.buffer == watched.buffer;
    });
    return uses;
  };
  const auto user = std::ranges::find_if(recording.nodes, uses_it);
  const Buffer& buffer = recording.buffers[watched.buffer];
  core::fail(
      where, "the ", core::byte_size(buffer.bytes), " at ", core::address_text(watched.address),
      user == recording.nodes.end()
          ? ""
          : core::cat(" that ",
                      describe_node(recording, gsl::narrow<Id>(user - recording.nodes.begin())),
                      " uses"),
      " have been freed.\n  Keep them until the last launch, or have the graph own them with a "
      "tie: ",
      "{{\"x\", ", buffer.space == Space::device ? "DeviceMemory" : "HostMemory",
      "<T>::adopt(owner, pointer, count)}}");
}

}  // namespace

Backing backing_of_external(const cuda::Context& context, const detail::Region& region,
                            Where where) {
  const std::size_t size = region.element->size;
  return {place_of(context, *region.handle.origin, region.offset, region.count * size, region.space,
                   where),
          region.count * size,
          region.read_only,
          true,
          region.handle.origin,
          std::holds_alternative<ir::Global>(region.handle.origin->is)};
}

Storage::Storage(const IndexedPlan& indexed, const cuda::ContextPointer& context,
                 cudaStream_t stream, std::shared_ptr<const cuda::Block> scratch)
    : indexed_(indexed), scratch_(std::move(scratch)) {
  const ir::Recording& recording = indexed.recording();
  const ir::Layout& layout = indexed.plan.layout;
  const std::size_t device_bytes = layout.device_bytes - (scratch_ ? layout.scratch_bytes : 0);
  if (device_bytes > 0)
    arena(Space::device).block = lifetime::allocate(context, Space::device, device_bytes);
  if (layout.host_bytes > 0)
    arena(Space::host).block = lifetime::allocate(context, Space::host, layout.host_bytes);

  state_ = {recording.initial_values, std::vector<ir::Place>(recording.buffers.size()),
            std::vector<bool>(recording.nodes.size()), &recording};
  state_.owners.resize(recording.buffers.size());
  for (Id id = 0; id < recording.buffers.size(); ++id) {
    const Buffer& buffer = recording.buffers[id];
    state_.places[id].space = buffer.space;
    if (buffer.origin) {
      for (std::size_t i = 0; buffer.imported && i < buffer.imported->watches.size(); ++i)
        refuse_if_freed(recording, watched_.emplace_back(Watched{buffer.imported->watches[i], id}),
                        buffer.where);
      state_.places[id] = buffer.imported && !buffer.imported->watches.empty()
                              ? place_of_watched(buffer)
                              : place_of(*context, *buffer.origin, buffer.origin_offset,
                                         buffer.bytes, buffer.space, buffer.where);
      state_.owners[id] = buffer.origin;
      externals_.push_back(id);
    } else if (buffer.storage == ir::Storage::port) {
      if (indexed.usage[id].used) ports_.push_back(id);
      if (indexed.usage[id].used && buffer.window) varying_ports_.push_back(id);
    } else if (scratch_ && buffer.storage == ir::Storage::scratch &&
               layout.offsets[id] != ir::Layout::nowhere) {
      state_.places[id].address = scratch_->data() + (layout.offsets[id] - device_bytes);
      state_.owners[id] = scratch_;
    } else if (const auto& block = arena(buffer.space).block;
               block && layout.offsets[id] != ir::Layout::nowhere) {
      state_.places[id].address = block->data() + layout.offsets[id];
      state_.owners[id] = block;
    }
  }
  fill(stream, device_bytes);
}

void Storage::fill(cudaStream_t stream, std::size_t device_bytes) {
  const ir::Layout& layout = indexed_.plan.layout;
  if (layout.host_bytes > 0) std::memset(arena(Space::host).block->data(), 0, layout.host_bytes);
  // Even after a failure, the arena must be at rest before it goes back to the pool.
  const int exceptions = std::uncaught_exceptions();
  const auto settle = gsl::finally([&] {
    if (std::uncaught_exceptions() > exceptions) cuda::quietly<cudaStreamSynchronize>(stream);
  });
  if (device_bytes > 0) {
    cuda::call<cudaMemsetAsync>(static_cast<void*>(arena(Space::device).block->data()), 0,
                                device_bytes, stream);
  }
  for (Id id = 0; id < state_.places.size(); ++id) {
    const Buffer& buffer = indexed_.recording().buffers[id];
    if (!buffer.initial || buffer.bytes == 0) continue;
    void* const to = state_.places[id].address;
    if (buffer.space == Space::host) {
      std::memcpy(to, buffer.initial.get(), buffer.bytes);
    } else {
      cuda::call<cudaMemcpyAsync>(to, buffer.initial.get(), buffer.bytes, cudaMemcpyHostToDevice,
                                  stream);
    }
  }
  if (device_bytes > 0) cuda::call<cudaStreamSynchronize>(stream);
}

std::optional<Space> Storage::shared_space(Id id) const {
  const Buffer& buffer = indexed_.recording().buffers[id];
  if (buffer.origin || bound_.contains(id) || arena(buffer.space).is_shared) return buffer.space;
  return buffer.source ? shared_space(buffer.source->buffer) : std::nullopt;
}

Backing Storage::backing(const ir::View& view, Where where) const {
  refuse_scratch(indexed_.recording(), view, where);
  const Buffer& buffer = indexed_.recording().buffers[view.buffer];
  Backing found{state_.place(view),      view.bytes, buffer.read_only, true, buffer.origin,
                buffer.may_be_variable()};
  if (const auto bound = bound_.find(view.buffer); bound != bound_.end()) {
    if (view.offset + view.bytes > bound->second.bytes) {
      core::fail<ir::OutOfRange>(
          where, "the port ", describe(indexed_.recording(), view), " needs ",
          core::counted((view.offset + view.bytes) / buffer.element->size, "element"),
          ", and is bound to ", bound->second.bytes / buffer.element->size);
    }
    found.read_only = bound->second.read_only;
    found.owner = bound->second.owner;
  } else if (buffer.storage == ir::Storage::port) {
    core::fail(where, "the port ", describe(indexed_.recording(), view),
               " is not bound; give it memory with bind");
  } else if (!buffer.origin) {
    found.is_shared = arena(buffer.space).is_shared;
    found.owner = arena(buffer.space).block;
  }
  return found;
}

std::size_t Storage::bytes_behind(Id buffer) const {
  const std::size_t own = indexed_.recording().buffers[buffer].bytes;
  const auto bound = bound_.find(buffer);
  return bound != bound_.end() ? std::min(own, bound->second.bytes) : own;
}

bool Storage::is_own_pinned(Id buffer) const {
  const Buffer& found = indexed_.recording().buffers[buffer];
  return found.storage == ir::Storage::owned && found.space == Space::host && !found.read_only &&
         !bound_.contains(buffer);
}

Owner Storage::bind(const ir::View& view, const detail::Region& memory,
                    const cuda::Context& context, Where where) {
  Backing backing = backing_of_external(context, memory, where);
  Backing& slot = bound_[view.buffer];
  state_.places[view.buffer] = backing.place;
  state_.owners[view.buffer] = backing.owner;
  std::erase_if(watched_, [&](const Watched& one) { return one.buffer == view.buffer; });
  checked_ = false;
  return std::exchange(slot, std::move(backing)).owner;
}

std::vector<Id> Storage::move_scratch(std::shared_ptr<const cuda::Block> block) {
  std::vector<Id> moved;
  for (Id id = 0; id < state_.places.size(); ++id) {
    if (indexed_.recording().buffers[id].storage != ir::Storage::scratch ||
        state_.places[id].address == nullptr)
      continue;
    state_.places[id].address = block->data() + (state_.places[id].address - scratch_->data());
    state_.owners[id] = block;
    moved.push_back(id);
  }
  scratch_ = std::move(block);
  return moved;
}

bool Storage::has_unbound_port() const {
  return std::ranges::any_of(ports_, [&](Id port) { return !bound_.contains(port); });
}

void Storage::check_bindings(Where where) {
  for (const Watched& watched : watched_) refuse_if_freed(indexed_.recording(), watched, where);
  for (const Id port : checked_ ? varying_ports_ : ports_)
    std::ignore = backing(state_.now(indexed_.recording().as_given(port)), where);
  if (checked_) return;
  if (!bound_.empty()) check_overlaps(indexed_, extents(), where);
  checked_ = true;
}

std::vector<Extent> Storage::extents() const {
  const ir::Recording& recording = indexed_.recording();
  std::vector<Extent> extents;
  const auto add = [&](Id id, bool bound) {
    const auto begin = reinterpret_cast<std::uintptr_t>(state_.places[id].address);
    const std::size_t bytes =
        std::min(recording.buffers[id].bytes, bound ? bound_.at(id).bytes : ~std::size_t{0});
    if (indexed_.usage[id].used && bytes > 0) extents.push_back({begin, begin + bytes, id, bound});
  };
  for (const auto& [id, backing] : bound_) add(id, true);
  for (const Id id : externals_) {
    if (!bound_.contains(id)) add(id, false);
  }
  if (std::ranges::any_of(arenas_, &Arena::is_shared)) {  // else nothing bound can be in an arena
    for (Id id = 0; id < recording.buffers.size(); ++id) {
      if (recording.buffers[id].storage == ir::Storage::owned && !bound_.contains(id))
        add(id, false);
    }
  }
  return extents;
}

std::vector<Owner> Storage::owners() const {
  std::vector<Owner> all{arenas_[0].block, arenas_[1].block, scratch_};
  for (const auto& [id, backing] : bound_) all.push_back(backing.owner);
  for (const Value& value : state_.params) all.push_back(value.object);
  return all;
}

}  // namespace holdfast::detail::exec
