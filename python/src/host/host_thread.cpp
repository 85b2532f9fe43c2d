#include "host/host_thread.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <thread>

#include "errors.hpp"
#include "host/watchdog.hpp"
#include "lifetime/release.hpp"

namespace holdfast::detail::python {
namespace {

using namespace std::chrono_literals;

constexpr auto between_looks = 50ms;
// Other streams' work may be all that the driver waits for, so failing takes more patience.
constexpr auto patience_to_postpone = 100ms;
constexpr auto patience_to_fail = 2s;
constexpr auto patience_with_node = 500ms;
constexpr auto patience_at_exit = 8s;

thread_local bool is_this_thread = false;
std::atomic<bool> has_let_go = false;

class HostThread {
 public:
  bool run(const std::shared_ptr<HostJob>& job, Where where) {
    std::unique_lock lock(mutex_);
    if (added_ == 0) std::thread([this] { serve(); }).detach();
    const auto turn = queue_.emplace_back(std::make_shared<Turn>(Turn{job, ++added_}));
    filled_.notify_one();
    // Behind a late job, the stall is known already.
    for (auto nap = last_late_ > done_ ? 1ms : between_looks;
         !ended_.wait_for(lock, nap, [&] { return turn->has_ended; }); nap = between_looks) {
      const auto [thread, running] = std::pair(running_ != 0 ? thread_ : 0, running_);
      lock.unlock();
      const Watchdog::Stall stall = watchdog_.look(thread, running);
      lock.lock();
      if (!turn->has_ended && lets_go(*turn, stall, running, where)) return false;
    }
    if (turn->error) std::rethrow_exception(turn->error);
    return true;
  }

  /// The number of the last job, or of the last late one; 0 if it has ended.
  std::uint64_t last(bool late) {
    const std::lock_guard lock(mutex_);
    const std::uint64_t number = late ? last_late_ : added_;
    return number > done_ ? number : 0;
  }

  bool ends_soon(std::uint64_t number) {
    std::unique_lock lock(mutex_);
    return ended_.wait_for(lock, between_looks, [&] { return done_ >= number; });
  }

  struct Queued {
    std::weak_ptr<const void> token;
    cuda::ContextPointer replayed_in;
  };
  std::vector<Queued> queued;  // under the interpreter's lock

 private:
  struct Turn {
    std::shared_ptr<HostJob> job;
    std::uint64_t number;
    bool is_late = false;

    bool has_ended = false;
    std::exception_ptr error{};
  };

  bool lets_go(Turn& turn, const Watchdog::Stall& stall, std::uint64_t watched, Where where) {
    const auto let_go = [&] {
      has_let_go = turn.is_late = true;
      last_late_ = std::max(last_late_, turn.number);
    };
    const auto fail = [&]<class E = GraphError>(const char* message) {
      turn.job->give_up();
      let_go();
      core::fail<E>(where, message);
    };
    if (is_shut_down())
      fail.operator()<NotCalled>("this function was not called: Python is shutting down");
    const bool node_waits = stall.node_in_driver >= patience_with_node && watched == running_;
    if (node_waits && running_ == turn.number) {
      fail(
          "this host function used CUDA, as .item(), .cpu() and .get() do, and so waited for its "
          "own launch; download what it needs, and take that as an argument");
    }
    const bool is_deadlock = stall.holder_in_driver >= patience_to_fail;
    if ((node_waits || stall.holder_in_driver >= patience_to_postpone ||
         stall.lock_denied >= patience_to_fail) &&
        turn.job->postpone(node_waits || is_deadlock))
      return let_go(), true;
    if (node_waits)
      fail("this host function could not run, because an earlier one waits for the GPU");
    if (is_deadlock) {
      fail(
          "deadlock: this host function needs the GIL, and a call that holds it, such as "
          "torch.save, "
          "pickle or dropping a MemPool, waits for the GPU; wait for the launch before such a "
          "call");
    }
    return false;
  }

  [[noreturn]] void serve() {
    is_this_thread = true;
    const lifetime::InCallback in_callback;
    std::unique_lock lock(mutex_);
    thread_ = gettid();
    for (;;) {
      filled_.wait(lock, [&] { return !queue_.empty(); });
      auto turn = std::move(queue_.front());
      queue_.pop_front();
      const std::uint64_t number = turn->number;
      take(std::move(turn), lock);
      done_ = number;
      ended_.notify_all();
    }
  }

  /// A job and its error may need the interpreter's lock to die, so ours is not held then.
  void take(std::shared_ptr<Turn> turn, std::unique_lock<std::mutex>& lock) {
    std::exception_ptr error;
    running_ = turn->number;
    lock.unlock();
    try {
      turn->job->run();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    running_ = 0;
    turn->has_ended = true;
    const bool is_late = turn->is_late;
    if (!is_late) turn->error = std::exchange(error, nullptr);
    std::shared_ptr<HostJob> job = std::move(turn->job);
    lock.unlock();
    if (is_late) job->end_late(std::exchange(error, nullptr));
    job.reset();
    turn.reset();
    lock.lock();
  }

  std::mutex mutex_;
  std::condition_variable filled_;
  std::condition_variable ended_;
  std::deque<std::shared_ptr<Turn>> queue_;
  pid_t thread_ = 0;
  // Jobs count from 1.
  std::uint64_t added_ = 0;
  std::uint64_t running_ = 0;
  std::uint64_t done_ = 0;
  std::uint64_t last_late_ = 0;
  Watchdog watchdog_;
};

/// Returns what lives until the context is idle.
Owner synchronise(const cuda::ContextPointer& context) {
  const auto token = std::make_shared<const cuda::ContextPointer>(context);
  std::thread([token] {
    (*token)->if_alive([] { cuda::quietly<cudaDeviceSynchronize>(); });
  }).detach();
  return token;
}

}  // namespace

bool on_host_thread(const std::shared_ptr<HostJob>& job, Where where) {
  return is_this_thread ? (job->run(), true) : per_process<HostThread>().run(job, where);
}

bool is_host_thread() { return is_this_thread; }

bool has_had_late_jobs() { return has_let_go; }

bool has_late_jobs() { return has_let_go && per_process<HostThread>().last(true) != 0; }

void wait_for_late_jobs() {
  if (!has_let_go || is_this_thread || is_shut_down()) return;
  HostThread& thread = per_process<HostThread>();
  for (const std::uint64_t last = thread.last(true); !thread.ends_soon(last);) check_signals();
}

void note_queued(const Owner& token, cuda::ContextPointer replayed_in) {
  auto& queued = per_process<HostThread>().queued;
  if (queued.size() == queued.capacity()) {
    std::erase_if(queued, [](const auto& one) { return one.token.expired(); });
    queued.reserve(2 * queued.size());
  }
  queued.push_back({token, std::move(replayed_in)});
}

void wait_for_queued() {
  HostThread& thread = per_process<HostThread>();
  auto queued = std::exchange(thread.queued, {});
  const auto deadline = Watchdog::Clock::now() + patience_at_exit;
  const auto in_time = [&] { return check_signals(), Watchdog::Clock::now() < deadline; };
  const bool has_ended = unlocked([&] {
    // Others' replays are not seen, so all of their context's work stands for them.
    std::map<cuda::ContextPointer, std::weak_ptr<const void>> synchronising;
    for (auto& [token, context] : queued) {
      if (!context || token.expired()) continue;
      const auto [entry, is_new] = synchronising.try_emplace(context);
      if (is_new) entry->second = synchronise(context);
      token = entry->second;
    }
    for (const auto& [token, context] : queued) {
      for (; !token.expired(); std::this_thread::sleep_for(1ms)) {
        if (!in_time()) return false;
      }
    }
    for (const std::uint64_t last = thread.last(false); !thread.ends_soon(last);) {
      if (!in_time()) return false;
    }
    return true;
  });
  if (!has_ended) {
    PySys_WriteStderr(
        "holdfast: exiting with host nodes that did not end within %d s; wait for them first\n",
        static_cast<int>(patience_at_exit.count()));
  }
}

}  // namespace holdfast::detail::python
