#include "lower/failures.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace holdfast::detail::lower {

Failures::~Failures() {
  for (const Failure& failure : unclaimed_) core::report(failure.error);
}

void Failures::add(std::uint64_t launch, const std::exception_ptr& error) noexcept {
  latest_ = launch;
  keep(launch, error);
}

void Failures::keep(std::uint64_t launch, const std::exception_ptr& error) noexcept {
  std::unique_lock lock(mutex_);
  may_have_any_ = true;
  if (kept_ && unclaimed_.size() < most_kept) return unclaimed_.push_back({launch, error});
  lock.unlock();
  core::report(error);
}

void Failures::set_source(std::function<void()> source) {
  const std::lock_guard lock(source_mutex_);
  may_have_any_ = true;
  source_ = std::move(source);
}

void Failures::collect() {
  const std::lock_guard lock(source_mutex_);
  if (source_) source_();
}

void Failures::rethrow(std::uint64_t first, std::uint64_t last) {
  host_steps_.load();
  if (!may_have_any_) return;
  collect();
  std::vector<std::exception_ptr> claimed;
  {
    const std::lock_guard lock(mutex_);
    const auto is_claimed = [&](const Failure& one) {
      return one.launch >= first && one.launch <= last;
    };
    for (const Failure& failure : unclaimed_) {
      if (is_claimed(failure)) claimed.push_back(failure.error);
    }
    std::erase_if(unclaimed_, is_claimed);
  }
  if (claimed.empty()) return;
  std::for_each(claimed.begin() + 1, claimed.end(), core::report);
  std::rethrow_exception(claimed.front());
}

}  // namespace holdfast::detail::lower
