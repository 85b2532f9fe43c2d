#pragma once

#include <atomic>
#include <mutex>

#include "lower/lower.hpp"

namespace holdfast::detail::exec {

/// CUDA replays a node more slowly, for good, once it has been updated. So when an exec has stopped
/// changing, its plan is lowered anew, and instantiated on the release thread while launches go on.
class Renewal {
 public:
  /// With fewer, the loss is under a microsecond or two.
  static constexpr std::size_t least_steps = 32;

  Renewal() = default;
  Renewal(const Renewal&) = delete;
  Renewal& operator=(const Renewal&) = delete;
  /// Waits if the lowering is being instantiated just now, so that it goes before what it points
  /// to.
  ~Renewal();

  void note_change() {
    quiet_ = 0;
    is_stale_ = true;
  }
  /// Counts a launch with no change. Returns whether it is time to start.
  bool is_due() { return ++quiet_ >= patience_ && !job_; }

  /// Each time waits twice as long as the last, in case the exec only pauses.
  void start(const cuda::ContextPointer& context, std::shared_ptr<lower::Lowering> lowering);
  void postpone();

  /// The lowering, once and if it is instantiated and still right. One that is not goes to
  /// `retired`.
  std::shared_ptr<lower::Lowering> take(std::vector<Owner>& retired);

 private:
  struct Job {
    std::mutex mutex;
    std::shared_ptr<lower::Lowering> lowering;
    bool has_succeeded = false;
    std::atomic<bool> has_ended = false;
  };

  std::shared_ptr<Job> job_;
  std::uint64_t quiet_ = 0;
  std::uint64_t patience_ = 16;
  bool is_stale_ = false;
};

}  // namespace holdfast::detail::exec
