#include "lifetime/release.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <optional>
#include <thread>

#include "core/immortal.hpp"

namespace holdfast::detail::lifetime {
namespace {

using namespace std::chrono_literals;

thread_local bool in_callback = false;
thread_local bool on_release_thread = false;

/// Watches events by polling. A callback in the stream would need no thread, but would hold up the
/// stream's next launch for as long as a host node does.
class ReleaseThread {
 public:
  void add(Owner owner, cuda::EventPointer end, std::uint64_t lane) {
    const std::lock_guard lock(mutex_);
    const bool hurry = pending_.empty() || !end;
    const std::uint64_t generation = on_release_thread ? releasing_ : generation_;
    ++pending_[generation];
    (end ? lanes_[lane] : ready_).push_back({std::move(end), std::move(owner), generation});
    if (!started_) start();
    if (hurry) changed_.notify_all();
  }

  void wait() {
    std::unique_lock lock(mutex_);
    const std::uint64_t last = generation_++;
    changed_.wait(lock,
                  [&] { return pending_.empty() || pending_.begin()->first > last || exiting_; });
  }

  void sweep(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    const std::uint64_t enough = passes_ + 2;  // one may be under way
    changed_.wait_for(lock, patience,
                      [&] { return pending_.empty() || passes_ >= enough || exiting_; });
  }

 private:
  struct Item {
    cuda::EventPointer end;
    Owner owner;
    std::uint64_t generation;
  };

  void start() {
    started_ = true;
    std::thread([this] { run(); }).detach();
    // CUDA registered its own clean-up earlier, so this runs first.
    std::atexit([] { core::immortal<ReleaseThread>().stop(); });
  }

  /// What is still pending at exit stays so: the GPU may be using it, and its destructor may need
  /// statics that are gone.
  void stop() {
    std::unique_lock lock(mutex_);
    exiting_ = true;
    changed_.notify_all();
    if (!on_release_thread) changed_.wait_for(lock, 5s, [&] { return !working_; });
  }

  void run() {
    on_release_thread = true;
    constexpr std::chrono::microseconds shortest = 100us;
    constexpr std::chrono::microseconds longest = 2ms;
    auto pause = shortest;
    std::unique_lock lock(mutex_);
    while (!exiting_) {
      working_ = true;
      bool progress = release_from(ready_, lock);
      // Only this thread erases, so iterators survive while the lock is let go.
      for (auto lane = lanes_.begin(); lane != lanes_.end();) {
        progress = release_from(lane->second, lock) || progress;
        lane = lane->second.empty() ? lanes_.erase(lane) : std::next(lane);
      }
      working_ = false;
      ++passes_;
      changed_.notify_all();
      pause = progress ? shortest : std::min(pause * 2, longest);
      if (pending_.empty()) {
        changed_.wait(lock, [&] { return !pending_.empty() || exiting_; });
      } else if (ready_.empty()) {
        changed_.wait_for(lock, pause);
      }
    }
  }

  bool release_from(std::deque<Item>& items, std::unique_lock<std::mutex>& lock) {
    bool any = false;
    for (std::size_t left = items.size(); left > 0 && !exiting_; --left) {
      Item& item = items.front();
      releasing_ = item.generation;
      lock.unlock();
      const bool ended = !item.end || item.end->has_ended();
      if (ended) {
        if (!item.end || !item.end->context().if_alive([&] { item.owner.reset(); }))
          release_now(std::move(item.owner));
        item.end.reset();
      }
      lock.lock();
      if (!ended) break;
      items.pop_front();
      if (--pending_[releasing_] == 0) pending_.erase(releasing_);
      any = true;
    }
    return any;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Item> ready_;
  std::map<std::uint64_t, std::deque<Item>> lanes_;
  // Each wait starts a generation. What a release lets go of belongs to that release's generation.
  std::map<std::uint64_t, std::size_t> pending_;
  std::uint64_t generation_ = 0;
  std::uint64_t releasing_ = 0;
  std::uint64_t passes_ = 0;
  bool started_ = false;
  bool working_ = false;
  bool exiting_ = false;
};

}  // namespace

InCallback::InCallback() noexcept : outer_(std::exchange(in_callback, true)) {
  // The first thing that `exit` does is to destroy its own thread's objects.
  struct ExitWatch {
    ~ExitWatch() {
      if (in_callback) cuda::note_exit_in_host_node();
    }
  };
  [[maybe_unused]] thread_local const ExitWatch watch;
}
InCallback::~InCallback() { in_callback = outer_; }
bool InCallback::active() noexcept { return in_callback; }

void release_later(Owner owner, cuda::EventPointer end, std::uint64_t lane) noexcept {
  core::immortal<ReleaseThread>().add(std::move(owner), std::move(end), lane);
}

void release_now(Owner owner) noexcept {
  if (in_callback) return release_later(std::move(owner));
  std::optional<cuda::Sandbox> sandbox;
  if (cuda::has_started()) sandbox.emplace();
  owner.reset();
}

void wait_for_releases(Where where) {
  if (on_release_thread)
    core::fail(where, "drain cannot be called from a destructor that it would wait for");
  core::immortal<ReleaseThread>().wait();
}

void sweep_releases(std::chrono::milliseconds patience) {
  if (!on_release_thread) core::immortal<ReleaseThread>().sweep(patience);
}

}  // namespace holdfast::detail::lifetime
