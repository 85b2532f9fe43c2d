#include "lower/poller.hpp"

#include <gsl/span>

#include <algorithm>
#include <chrono>
#include <cstring>

#include "lifetime/memory.hpp"
#include "lower/host_step.hpp"

namespace holdfast::detail::lower {

Poller::Poller(const cuda::ContextPointer& context, const ir::Schedule& steps) {
  for (const ir::Step& step : steps) {
    if (step.is_polled()) steps_.push_back(&step);
  }
  mailboxes_ = lifetime::allocate(context, Space::host, steps_.size() * sizeof(std::uint64_t));
  std::memset(mailboxes_->data(), 0, mailboxes_->bytes());
  thread_ = std::thread([this] { run(); });
}

Poller::~Poller() {
  stopping_ = true;
  expect_launches(0);
  thread_.join();
}

std::uint64_t* Poller::mailbox(const ir::Step& step) const {
  return reinterpret_cast<std::uint64_t*>(mailboxes_->data()) +
         (std::ranges::lower_bound(steps_, &step) - steps_.begin());
}

void Poller::expect_launches(std::int64_t launches) {
  {
    const std::lock_guard lock(mutex_);
    expected_ += launches * std::ssize(steps_);
  }
  wake_.notify_one();
}

bool Poller::serve() {
  bool any = false;
  for (std::uint64_t& word :
       gsl::span(reinterpret_cast<std::uint64_t*>(mailboxes_->data()), steps_.size())) {
    const std::atomic_ref mailbox(word);
    const std::uint64_t step = mailbox.load(std::memory_order_acquire);
    if (step == 0) continue;
    HostStep::run(reinterpret_cast<void*>(step));  // NOLINT(performance-no-int-to-ptr)
    mailbox.store(0, std::memory_order_release);
    --expected_;
    any = true;
  }
  return any;
}

void Poller::run() {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  for (auto last_served = Clock::now(); !stopping_;) {
    if (serve()) last_served = Clock::now();
    const auto quiet_for = Clock::now() - last_served;
    if (expected_ > 0) {
      // Beside a wait this long a nap costs little, and after a device fault no step ever comes.
      if (quiet_for > 100ms) std::this_thread::sleep_for(500us);
    } else if (quiet_for > 500us) {  // waking takes longer than a step, so stay for the next launch
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [&] { return expected_ > 0 || stopping_; });
      last_served = Clock::now();
    }
  }
}

}  // namespace holdfast::detail::lower
