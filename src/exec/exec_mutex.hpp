#pragma once

#include <atomic>
#include <mutex>
#include <thread>

namespace holdfast::detail::exec {

/// A mutex that knows its holder, because derive and capture functions run under it.
class ExecMutex {
 public:
  void lock() {
    mutex_.lock();
    holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }
  void unlock() {
    holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }
  [[nodiscard]] bool is_held_by_this_thread() const {
    return holder_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }

 private:
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
};

}  // namespace holdfast::detail::exec
