#include "lifetime/background.hpp"

#include <unistd.h>

#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>

#include "core/immortal.hpp"
#include "lifetime/release.hpp"

namespace holdfast::detail::lifetime {
namespace {

class BackgroundThread {
 public:
  void add(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    if (added_ == 0) {
      std::thread([this] { run(); }).detach();
      std::atexit([] { core::immortal<BackgroundThread>().stop(); });
    }
    queue_.push_back(std::make_shared<std::function<void()>>(std::move(work)));
    ++added_;
    changed_.notify_all();
  }

  void wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&, last = added_] { return ended_ >= last || is_stopped_; });
  }

  void stop() {
    if (getpid() != process_) return;
    std::unique_lock lock(mutex_);
    is_stopped_ = true;
    changed_.notify_all();
    changed_.wait(lock, [&] { return !is_working_; });
  }

 private:
  void run() {
    for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
      changed_.wait(lock, [&] { return !queue_.empty() || is_stopped_; });
      if (is_stopped_) return;
      auto work = std::move(queue_.front());
      queue_.pop_front();
      is_working_ = true;
      lock.unlock();
      (*work)();
      release_later(std::move(work));
      lock.lock();
      is_working_ = false;
      ++ended_;
    }
  }

  pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<std::function<void()>>> queue_;
  std::uint64_t added_ = 0;
  std::uint64_t ended_ = 0;
  bool is_working_ = false;
  bool is_stopped_ = false;
};

/// A compiler makes statics as it runs, so `exit` would destroy those before it came to our
/// handler. But it destroys its own thread's objects first of all.
void wait_when_this_thread_ends() {
  struct Waiter {
    ~Waiter() {
      if (getpid() == process) wait_for_background();  // a forked child has no such thread
    }
    pid_t process = getpid();
  };
  [[maybe_unused]] thread_local const Waiter waiter;
}

// The thread that loads the library is the likeliest to call `exit`.
[[maybe_unused]] const bool is_loader_watched = (wait_when_this_thread_ends(), true);

}  // namespace

void run_in_background(std::function<void()> work) {
  core::immortal<BackgroundThread>().add(std::move(work));
}

void wait_for_background() { core::immortal<BackgroundThread>().wait(); }

}  // namespace holdfast::detail::lifetime
