#pragma once

#include <mutex>

#include "cuda/handles.hpp"

namespace holdfast::detail::cuda {

/// What is behind a `holdfast::Event`. Safe to share between threads.
class SharedEvent {
 public:
  SharedEvent() = default;
  explicit SharedEvent(cudaEvent_t borrowed) : handle_(borrowed) {}

  /// Null until it is made.
  [[nodiscard]] cudaEvent_t peek() const { return handle_; }
  /// Makes it in the current context, the first time.
  cudaEvent_t get() {
    const std::lock_guard lock(mutex_);
    if (handle_ != nullptr) return handle_;
    const ContextPointer context = Context::current();
    const Scope scope(*context);
    return handle_ = own_.emplace(context).get();
  }

 private:
  /// Not from the pool, whose events may have been recorded.
  struct Fresh : Owned<cudaEvent_t, cudaEventDestroy> {
    explicit Fresh(ContextPointer context) : Owned(std::move(context)) {
      call<cudaEventCreateWithFlags>(out(), unsigned{cudaEventDisableTiming});
    }
  };

  std::mutex mutex_;
  std::optional<Fresh> own_;
  std::atomic<cudaEvent_t> handle_ = nullptr;
};

}  // namespace holdfast::detail::cuda
