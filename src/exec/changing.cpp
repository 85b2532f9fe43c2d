// What changes an exec between launches, and what looks inside it.
#include <gsl/util>

#include <algorithm>
#include <cstring>

#include "exec/checks.hpp"
#include "exec/exec.hpp"
#include "ir/describe.hpp"
#include "lifetime/memory.hpp"
#include "lower/host_copy.hpp"

namespace holdfast::detail::exec {

namespace {

/// The GPU's last read took these lines from the CPU. Asking for them all at once, instead of store
/// by store, nearly halves the time of a small copy.
void copy_to_host(std::byte* to, const void* from, std::size_t bytes) {
  for (std::size_t at = 0; at < std::min<std::size_t>(bytes, 8192); at += 64) {
#ifdef __x86_64__
    asm volatile("prefetchw %0" : : "m"(to[at]));  // the builtin gives this only with -mprfchw
#else
    __builtin_prefetch(to + at, 1);
#endif
  }
  std::memmove(to, from, bytes);
}

}  // namespace

void Exec::forget_captures(const std::vector<Id>& nodes, Garbage& garbage) {
  for (const Id node : nodes) {
    if (auto old = common_.lasting.captures.extract(node))
      garbage.add(std::make_shared<lower::Captured>(std::move(old.mapped())));
  }
}

void Exec::note_buffer(Id buffer, Garbage& garbage) {
  variants_.note_buffer(buffer);
  forget_captures(indexed_->nodes_of_buffer[buffer], garbage);
}

void Exec::set(const detail::Handle& param, Value value, Where where) {
  const Id id = recording().find_param(param, where);
  const Type& type = *recording().initial_values[id].type;
  const auto context = [&] { return "cannot set " + describe(recording(), ir::ParamUse{id}); };
  core::refuse_raw_pointer(value, where);
  if (!core::same_type(*value.type, type))
    value = core::converted(std::move(value), type, context, where);

  Garbage garbage;
  const std::lock_guard lock(mutex_);
  std::vector<Value>& params = storage_.state().params;
  if (type.trivial && std::memcmp(params[id].object.get(), value.object.get(), type.size) == 0)
    return;
  std::swap(params[id], value);
  try {
    for (const Id node : indexed_->nodes_of_param[id])
      recording().operation(node).check_values(recording(), {params, false});
  } catch (const GraphError& error) {
    std::swap(params[id], value);
    core::fail(where, context(), ":\n", error.what());
  }
  variants_.note_param(id);
  forget_captures(indexed_->nodes_of_param[id], garbage);
  if (judge_) judge_->note_param(id);
  // Through a derived argument or a capture, a launch may be using what the old value owns.
  if (!type.trivial) timeline_.retire(std::move(value.object), garbage);
}

void Exec::bind(const detail::Region& buffer, const detail::Region& memory, Where where) {
  const ir::View view = check_bind(*indexed_, buffer, memory, where);
  const cuda::Scope scope(*context_);
  Garbage garbage;
  const std::lock_guard lock(mutex_);
  const ir::Place before = storage_.state().place(view);
  Owner replaced = storage_.bind(view, memory, *context_, where);
  if (judge_ && recording().buffers[view.buffer].window)
    judge_->note_binding(view.buffer, memory.count * memory.element->size);
  if (storage_.state().place(view) != before) note_buffer(view.buffer, garbage);
  if (replaced) std::ignore = timeline_.is_idle();
  timeline_.retire(std::move(replaced), garbage);
}

void Exec::set_enabled(const detail::Handle& node, bool enabled, Where where) {
  const Id id = recording().find_node(node, where);
  const std::lock_guard lock(mutex_);
  if (storage_.state().disabled[id] != enabled) return;
  storage_.state().disabled[id] = !enabled;
  variants_.note_switch(id);
  has_new_switches_ = true;
}

Backing Exec::backing(const detail::Region& buffer, Where where) const {
  return ir::is_external(buffer) ? backing_of_external(*context_, buffer, where)
                                 : storage_.backing(recording().find_buffer(buffer, where), where);
}

void Exec::write(const detail::Region& buffer, const detail::Contents& contents, Where where) {
  std::optional<ir::View> target = check_write(recording(), buffer, contents, where);
  const auto copy_to = [&](std::byte* to) {
    const std::size_t bytes = contents.count * contents.element->size;
    if (bytes > 0) copy_to_host(to, contents.data, bytes);
    if (contents.needs_nul) to[bytes] = std::byte{0};
  };

  std::optional<cuda::Scope> scope;
  Garbage garbage;
  const std::lock_guard lock(mutex_);
  if (const auto* source = target ? &recording().buffers[target->buffer].source : nullptr;
      source != nullptr && *source) {
    const ir::View uploaded = storage_.state().now(**source);
    if (target->offset + target->bytes > uploaded.bytes)
      core::fail(where, "cannot write past the end of the window that is uploaded");
    target->buffer = uploaded.buffer;
    target->offset += uploaded.offset;
  }
  // The common case makes no CUDA call, and counts no reference.
  if (target && !timeline_.end() && !writes_.has_any_to_host() &&
      storage_.is_own_pinned(target->buffer))
    return copy_to(storage_.state().address(*target));

  scope.emplace(*context_);
  Backing to = target ? storage_.backing(*target, where) : backing(buffer, where);
  if (to.read_only)
    core::fail(where, "cannot write to ", name_of(recording(), buffer, where),
               ": its memory is const");
  if (to.bytes == 0) return;
  const bool idle = timeline_.is_idle();
  if (idle && to.place.space == Space::host && !writes_.has_any_to_host())
    return copy_to(to.place.address);

  if (writes_.is_full()) flush_writes(garbage);
  const bool others_can_see = to.is_shared;
  copy_to(writes_.add(std::move(to), !timeline_.end()));
  if (others_can_see) flush_writes(garbage);
}

void Exec::read(void* values, const detail::Region& buffer, Where where) {
  const cuda::Scope scope(*context_);
  {
    const std::lock_guard lock(mutex_);
    std::ignore = backing(buffer, where);  // a mistake should not cost a wait, or claim a failure
  }
  wait();
  std::unique_lock lock(mutex_);
  const Backing from = backing(buffer, where);
  if (from.bytes == 0) return;
  const void* const source = from.place.address;
  if (!timeline_.end()) {  // the lock keeps other threads' launches from tearing the copy
    if (from.place.space == Space::host) return void(std::memcpy(values, source, from.bytes));
    cuda::call<cudaMemcpyAsync>(values, source, from.bytes, cudaMemcpyDefault, stream_.get());
    return cuda::call<cudaStreamSynchronize>(stream_.get());
  }

  // Another thread has launched meanwhile. Take a turn in the queue, and wait without the lock.
  const auto staging = lifetime::allocate(context_, Space::host, from.bytes);
  lower::HostCopy copy{staging->data(), from.place.address, lower::row_of(from.bytes)};
  const auto settle = gsl::finally([&] { cuda::quietly<cudaStreamSynchronize>(stream_.get()); });
  timeline_.add(stream_.get(), nullptr, [&] {
    from.place.space == Space::host
        ? cuda::call<cudaLaunchHostFunc>(stream_.get(), &lower::HostCopy::run,
                                         static_cast<void*>(&copy))
        : cuda::call<cudaMemcpyAsync>(static_cast<void*>(copy.to), source, from.bytes,
                                      cudaMemcpyDefault, stream_.get());
  });
  lock.unlock();
  cuda::call<cudaStreamSynchronize>(stream_.get());
  std::memcpy(values, staging->data(), from.bytes);
}

detail::Region Exec::settled(const detail::Region& window, Where where) {
  detail::Region plain = window;
  const ir::View view = view_of(recording(), window, where);
  const std::lock_guard lock(mutex_);
  const ir::View now = storage_.state().now(view);
  plain.offset += now.offset - view.offset;
  plain.count = now.bytes / window.element->size;
  plain.window = nullptr;
  return plain;
}

detail::Region Exec::share(const detail::Region& buffer, Where where) {
  if (buffer.window)
    core::fail(where, "a window has no one address; ask for the memory of its buffer");
  const cuda::Scope scope(*context_);
  Garbage garbage;
  const std::lock_guard lock(mutex_);
  Backing found = backing(buffer, where);
  if (found.read_only && !buffer.read_only) {
    core::fail(where,
               "this buffer's memory is const; ask for it through a buffer of const elements");
  }
  flush_writes(garbage);
  if (!found.is_shared) storage_.share(found.place.space);
  const auto origin = std::make_shared<detail::Origin>(detail::Origin{
      ir::Allocation{found.place.address, found.bytes, std::move(found.owner), where}});
  return {{origin}, 0, buffer.count, buffer.element, buffer.space, buffer.read_only};
}

}  // namespace holdfast::detail::exec
