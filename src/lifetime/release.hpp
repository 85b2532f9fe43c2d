// When and where things are destroyed. A user's destructor may call CUDA, so it must not run on a
// driver thread, nor break a capture; and nothing may go while the GPU can still use it.
#pragma once

#include <chrono>

#include "cuda/handles.hpp"

namespace holdfast::detail::lifetime {

/// Marks this thread as being inside a host callback, where CUDA may not be called.
class InCallback {
 public:
  InCallback() noexcept;
  InCallback(const InCallback&) = delete;
  InCallback& operator=(const InCallback&) = delete;
  ~InCallback();

  [[nodiscard]] static bool active() noexcept;

 private:
  bool outer_;
};

/// Drops `owner` on the release thread, once `end` has ended if there is one. Makes no CUDA call.
/// Events with the same `lane` must end in the order that they are given; only the first is
/// watched.
void release_later(Owner owner, cuda::EventPointer end = nullptr, std::uint64_t lane = 0) noexcept;

/// Drops `owner` here in a sandbox or, inside a callback, on the release thread.
void release_now(Owner owner) noexcept;

/// The same object, but its last owner drops it with `release_now`.
template <class T>
std::shared_ptr<T> guarded(std::shared_ptr<T> object) {
  T* const address = object.get();
  return {address, [held = std::move(object)](T*) mutable { release_now(std::move(held)); }};
}

/// Blocks until all that the release thread has now is gone, and all that this lets go of in turn.
/// What other threads add meanwhile is not waited for.
void wait_for_releases(Where where);

/// Blocks, for no longer than `patience`, until the release thread has dropped all whose work has
/// ended by now.
void sweep_releases(std::chrono::milliseconds patience);

}  // namespace holdfast::detail::lifetime
