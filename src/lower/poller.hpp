#pragma once

#include <atomic>
#include <condition_variable>
#include <thread>

#include "cuda/handles.hpp"
#include "ir/plan.hpp"

namespace holdfast::detail::lower {

/// Runs an exec's polled host steps. For each, a kernel writes the address of a `HostStep` to a
/// word of pinned memory and spins until this thread has run it and cleared the word.
class Poller {
 public:
  Poller(const cuda::ContextPointer& context, const ir::Schedule& steps);
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  /// No launch may be in flight.
  ~Poller();

  [[nodiscard]] std::uint64_t* mailbox(const ir::Step& step) const;

  /// Call before a launch, which may block until some of its steps have run; and with -1 if it
  /// fails.
  void expect_launches(std::int64_t launches);

 private:
  void run();
  bool serve();

  std::vector<const ir::Step*> steps_;  // ascending
  std::shared_ptr<const cuda::Block> mailboxes_;
  std::atomic<std::int64_t> expected_{0};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::thread thread_;
};

}  // namespace holdfast::detail::lower
