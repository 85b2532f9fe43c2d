// Says what an exec runs, and times that with a graph which has an event around each step.
#include <algorithm>

#include "cuda/waiting.hpp"
#include "exec/exec.hpp"
#include "inspect/facts.hpp"
#include "inspect/inspect.hpp"

namespace holdfast::detail::exec {
namespace {

std::vector<std::string> what_changed(const ir::Plan& plan) {
  const ir::Schedule& steps = plan.schedules[0];
  std::vector<std::string> notes{
      "Timers before and after each node add a few microseconds to it, so an ordinary launch is "
      "faster."};
  if (std::ranges::any_of(steps, &ir::Step::overlaps))
    notes.emplace_back("Kernels that would overlap ran one after another.");
  if (std::ranges::any_of(steps, &ir::Step::is_polled))
    notes.emplace_back("Polled host steps ran as ordinary host nodes.");
  if (plan.schedules.size() > 1)
    notes.emplace_back("A branch or loop is timed as a whole: CUDA allows no timer in a body.");
  if (std::ranges::any_of(steps, [](const ir::Step& step) { return step.members.size() > 1; })) {
    notes.emplace_back(
        "Merged nodes are timed together; instantiate with .optimize = false to time each.");
  }
  return notes;
}

}  // namespace

Profile Exec::profile(Where where) {
  const cuda::Scope scope(*context_);
  Garbage garbage;
  const auto failures = std::make_shared<lower::Failures>(true);
  std::unique_lock lock(mutex_);
  check_launch(where);
  flush_writes(garbage);
  Replay& replay = variants_.present();
  const std::shared_ptr<const IndexedPlan> indexed = replay.indexed();
  const auto timed = std::make_shared<lower::Lowering>(
      replay.environment(), lower::Request{lower::Purpose::profile, failures});
  timed->instantiate(replay.environment());
  try {
    add_work(stream_.get(), nullptr, [&] {
      enqueue_prologues(stream_.get());
      cuda::call<cudaGraphUpload>(timed->exec(),
                                  stream_.get());  // or the first node would pay for it
      cuda::call<cudaGraphLaunch>(timed->exec(), stream_.get());
    });
    common_.retired.add(timed);
    common_.retired.hand_over(timeline_, garbage);
  } catch (...) {
    cuda::quietly<cudaStreamSynchronize>(stream_.get());  // before its host steps go
    throw;
  }
  const cuda::EventPointer end = timeline_.end();
  lock.unlock();
  if (end) cuda::wait_for(end->get());
  failures->rethrow(1, 1);
  failures_->rethrow(0, 0);

  const auto& timers = timed->timers();
  const auto microseconds = [&](std::size_t from, std::size_t to) {
    float milliseconds = 0;
    cuda::call<cudaEventElapsedTime>(&milliseconds, timers[from].get(), timers[to].get());
    return 1000.0 * milliseconds;
  };
  Profile profile{.notes = what_changed(indexed->plan)};
  const ir::Schedule& steps = indexed->plan.schedules[0];
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].members.empty()) continue;
    const auto& entry = profile.entries.emplace_back(Profile::Entry{
        inspect::step_name(recording(), steps[i]), inspect::step_kind(recording(), steps[i]),
        microseconds(0, 2 * i + 1), microseconds(2 * i + 1, 2 * i + 2)});
    profile.total_us = std::max(profile.total_us, entry.start_us + entry.duration_us);
  }
  std::ranges::stable_sort(profile.entries, {}, &Profile::Entry::start_us);
  return profile;
}

std::string Exec::explain() {
  const cuda::Scope scope(*context_);
  const std::lock_guard lock(mutex_);
  const std::string report = variants_.report();
  return inspect::explain_passes(variants_.present().indexed()->plan, variants_.goal()) + report;
}

}  // namespace holdfast::detail::exec
