#include "lifetime/memory.hpp"

#include <holdfast/memory.hpp>

#include <cstring>

#include "api/located.hpp"
#include "ir/recording.hpp"

namespace holdfast::detail {
namespace {

Region region_over(Space space, const Type* element, std::size_t count, ir::Allocation allocation) {
  return {{std::make_shared<Origin>(Origin{std::move(allocation)})}, 0, count, element, space};
}

/// Zeroes what `contents` does not cover, which is all of it or a text's NUL.
Region allocate_filled(Space space, const Contents& contents, std::size_t count, Where where) {
  const std::size_t bytes = core::checked_bytes(*contents.element, count, where);
  const std::size_t given = contents.count * contents.element->size;
  return api::at(where, [&] {
    const cuda::ContextPointer context = cuda::Context::current();
    const cuda::Scope scope(*context);
    const auto block = lifetime::allocate(context, space, bytes);
    void* const rest = block->data() + given;
    if (space == Space::host) {
      if (given > 0) std::memcpy(block->data(), contents.data, given);
      std::memset(rest, 0, bytes - given);
    } else {
      const cuda::PooledStream stream(context);
      cudaError_t status = cudaSuccess;
      if (given > 0) {
        status = cuda::attempt<cudaMemcpyAsync>(static_cast<void*>(block->data()), contents.data,
                                                given, cudaMemcpyDefault, stream.get());
      }
      if (bytes > given && status == cudaSuccess)
        status = cuda::attempt<cudaMemsetAsync>(rest, 0, bytes - given, stream.get());
      cuda::check(cuda::quietly<cudaStreamSynchronize>(stream.get()), "cudaStreamSynchronize");
      cuda::check(status, "filling the new memory");
    }
    return region_over(space, contents.element, count, {block->data(), bytes, block, where});
  });
}

}  // namespace

Region allocate(Space space, const Type* element, std::size_t count, Where where) {
  return allocate_filled(space, {.element = element}, count, where);
}

Region allocate_copy(Space space, const Contents& contents, Where where) {
  return allocate_filled(space, contents, contents.count + (contents.needs_nul ? 1 : 0), where);
}

Region wrap(Space space, const Type* element, const void* data, std::size_t count, Owner owner,
            Where where) {
  const std::size_t bytes = core::checked_bytes(*element, count, where);
  if (data == nullptr && count > 0)
    core::fail(where, "a null pointer cannot hold ", core::counted(count, "element"));
  return region_over(space, element, count,
                     {static_cast<std::byte*>(const_cast<void*>(data)), bytes,
                      owner ? lifetime::guarded(std::move(owner)) : nullptr, where});
}

void refuse_if_inside(const void* object, std::size_t size, const void* data, Where where) {
  if (reinterpret_cast<std::uintptr_t>(data) - reinterpret_cast<std::uintptr_t>(object) >= size)
    return;
  core::fail(where,
             "this storage is inside its owner, so moving the owner would leave it behind; use "
             "adopt(std::move(container)), or a shared_ptr");
}

void* address_of(const Region& memory) noexcept {
  const auto* allocation =
      memory.handle.origin ? std::get_if<ir::Allocation>(&memory.handle.origin->is) : nullptr;
  return allocation == nullptr ? nullptr : allocation->data + memory.offset;
}

}  // namespace holdfast::detail
