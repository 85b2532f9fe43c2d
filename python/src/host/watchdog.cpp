#include "host/watchdog.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <span>
#include <thread>

#include "interpreter.hpp"

// Every CPython exports it, though the limited API does not declare it.
extern "C" int PyGILState_Check();  // NOLINT(readability-identifier-naming)

namespace holdfast::detail::python {
namespace {

using namespace std::chrono_literals;

/// What a thread was doing. No call says that, so the thread is sent a signal and notes it itself.
struct Glimpse {
  bool holds_lock = false;
  std::array<void*, 16> frames{};

  /// The driver also calls its compiler, which is slow but waits for nothing.
  [[nodiscard]] bool is_in_driver() const {
    for (void* frame : frames) {
      Dl_info found{};
      if (frame == nullptr || dladdr(frame, &found) == 0 || found.dli_fname == nullptr) continue;
      const std::string file = std::filesystem::path(found.dli_fname).filename();
      if (file.starts_with("libnvidia-")) return false;
      if (file.starts_with("libcuda.so")) return true;
    }
    return false;
  }
};

constexpr int glimpse_signal = SIGURG;  // ignored by default
std::atomic<pid_t> thread_asked = 0;
std::atomic<bool> has_answered = false;
Glimpse answer;
struct sigaction earlier_action;

void on_signal(int number, siginfo_t* info, void* context) {
  if (pid_t self = gettid(); thread_asked.compare_exchange_strong(self, 0)) {
    const int error = errno;
    answer = {PyGILState_Check() != 0};
    backtrace(answer.frames.data(), static_cast<int>(answer.frames.size()));
    has_answered = true;
    errno = error;
  } else if (earlier_action.sa_handler != SIG_DFL && earlier_action.sa_handler != SIG_IGN) {
    (earlier_action.sa_flags & SA_SIGINFO) != 0 ? earlier_action.sa_sigaction(number, info, context)
                                                : earlier_action.sa_handler(number);
  }
}

/// Empty if the thread is gone, or does not answer.
Glimpse glimpse_of(pid_t thread) {
  static std::once_flag installed;
  std::call_once(installed, [] {
    backtrace(answer.frames.data(), 1);  // its first call loads a library, which a handler must not
    struct sigaction action{};
    action.sa_sigaction = &on_signal;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(glimpse_signal, &action, &earlier_action);
  });
  has_answered = false;
  thread_asked = thread;
  const auto deadline =
      Watchdog::Clock::now() + (tgkill(getpid(), thread, glimpse_signal) == 0 ? 100ms : 0ms);
  while (!has_answered) {
    if (Watchdog::Clock::now() >= deadline && thread_asked.exchange(0) != 0) return {};
    std::this_thread::sleep_for(50us);
  }
  return answer;
}

}  // namespace

void Watchdog::probe() {
  for (std::unique_lock lock(mutex_);;) {
    asked_.wait(lock, [&] { return lock_asked_for_.has_value(); });
    lock.unlock();
    std::ignore = Attached();
    lock.lock();
    lock_asked_for_ = holder_in_driver_ = std::nullopt;
  }
}

bool Watchdog::is_holder_in_driver(pid_t node) {
  std::optional<bool> verdict;
  const auto ask = [&](pid_t thread) {
    if (verdict || thread == 0) return;
    const Glimpse glimpse = glimpse_of(thread);
    if (!glimpse.holds_lock) return;
    holder_ = thread;
    verdict = thread != node && glimpse.is_in_driver();
  };
  // The likeliest come first, so that other threads are seldom disturbed.
  for (const pid_t thread : {holder_, getpid(), node}) ask(thread);
  std::error_code ignored;
  if (verdict) return *verdict;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored))
    ask(std::stoi(task.path().filename()));
  return verdict.value_or(false);
}

Watchdog::Stall Watchdog::look(pid_t node, std::uint64_t turn) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  const auto note = [&](Since& since, bool holds) {
    since = holds ? Since(since.value_or(now)) : std::nullopt;
  };
  const auto age = [&](const Since& since) { return now - since.value_or(now); };

  if (!std::exchange(has_prober_, true)) std::thread([this] { probe(); }).detach();
  if (lock_asked_for_) note(holder_in_driver_, is_holder_in_driver(node));
  note(lock_asked_for_, true);
  asked_.notify_one();

  if (std::exchange(turn_, turn) != turn || node == 0) {
    node_in_driver_.reset();
    node_seen_ = now;
  } else if (now - node_seen_ > 200ms) {
    note(node_in_driver_, glimpse_of(node).is_in_driver());
    node_seen_ = now;
  }
  return {age(lock_asked_for_), age(holder_in_driver_),
          node_in_driver_ ? node_seen_ - *node_in_driver_ : Clock::duration{}};
}

}  // namespace holdfast::detail::python
