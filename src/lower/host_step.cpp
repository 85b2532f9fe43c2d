#include "lower/host_step.hpp"

#include "core/trace_range.hpp"
#include "lifetime/release.hpp"

namespace holdfast::detail::lower {

// The driver orders construction, runs and destruction. Touching `launch_` in each shows that order
// to ThreadSanitizer.
HostStep::HostStep(std::vector<Call> calls, std::shared_ptr<Failures> failures,
                   std::uint64_t first_launch)
    : calls_(std::move(calls)), failures_(std::move(failures)) {
  launch_ = first_launch;
}

HostStep::~HostStep() { launch_.load(); }

void HostStep::run(void* step) noexcept {
  auto& self = *static_cast<HostStep*>(step);
  const lifetime::InCallback in_callback;
  const std::uint64_t launch = self.launch_;

  for (const Call& call : self.calls_) {
    if (self.failures_->has_failed(launch)) break;
    const core::TraceRange range(call.name.c_str());
    try {
      const HostTurn turn{self.failures_, launch, call.may_be_late};
      detail::Exchange exchange{.turn = &turn};
      (*call.closure)(call.arguments.slots.data(), exchange);
    } catch (...) {
      self.failures_->add(launch, std::current_exception());
    }
  }
  self.failures_->note_host_step();
  ++self.launch_;
}

}  // namespace holdfast::detail::lower
