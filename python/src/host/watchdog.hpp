// Tells a deadlock from a long call. While a host node runs, its stream stands still. So the node
// cannot end if it waits for the GPU, or if the thread that has the interpreter's lock does.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>

namespace holdfast::detail::python {

class Watchdog {
 public:
  using Clock = std::chrono::steady_clock;

  /// How long each has lasted, at every look.
  struct Stall {
    Clock::duration lock_denied{};
    Clock::duration holder_in_driver{};
    Clock::duration node_in_driver{};
  };

  /// `node` is the thread that is running a host node, or 0, and `turn` tells one such run from the
  /// next.
  Stall look(pid_t node, std::uint64_t turn);

 private:
  using Since = std::optional<Clock::time_point>;

  [[noreturn]] void probe();
  bool is_holder_in_driver(pid_t node);

  std::mutex mutex_;
  std::condition_variable asked_;
  bool has_prober_ = false;
  Since lock_asked_for_;
  Since holder_in_driver_;
  pid_t holder_ = 0;
  Since node_in_driver_;
  Clock::time_point node_seen_;
  std::uint64_t turn_ = 0;
};

}  // namespace holdfast::detail::python
