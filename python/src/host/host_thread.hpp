// The one thread that runs Python's host nodes. Python can free anything at any time, which on the
// driver's own thread would be a forbidden call to CUDA; and only a thread that is not stuck itself
// can let a stream go to end a deadlock.
#pragma once

#include <holdfast/detail/owner.hpp>

#include "cuda/context.hpp"
#include "interpreter.hpp"

namespace holdfast::detail::python {

class HostJob {
 public:
  HostJob() = default;
  HostJob(const HostJob&) = delete;
  HostJob& operator=(const HostJob&) = delete;
  virtual ~HostJob() = default;

  /// Called without the interpreter's lock.
  virtual void run() = 0;
  /// Whether it can do right if its stream goes on now: surely or, if it would otherwise fail,
  /// perhaps. If so, it gets ready for that.
  virtual bool postpone(bool would_fail) = 0;
  /// Its stream goes on with an error. It should do nothing, unless it has begun.
  virtual void give_up() = 0;
  /// Called if it has ended after its stream went on, with what it threw.
  virtual void end_late(const std::exception_ptr& error) noexcept = 0;
};

/// Runs `job` in its turn, waits, and throws what it threw. To end a deadlock, returns false with
/// the job postponed, or else throws.
bool on_host_thread(const std::shared_ptr<HostJob>& job, Where where);

bool is_host_thread();

/// Whether a job has yet to end whose stream has gone on.
bool has_late_jobs();
bool has_had_late_jobs();
/// Waits for those that there are now. Call it without the
/// interpreter's lock; Ctrl-C ends it.
void wait_for_late_jobs();

/// Notes that host nodes are queued for as long as `token` lives; or, with a context, that others
/// may replay them there.
void note_queued(const Owner& token, cuda::ContextPointer replayed_in = nullptr);
/// For `atexit`: gives those some seconds to run, and says so if they have not. Ctrl-C ends it.
void wait_for_queued();

}  // namespace holdfast::detail::python
