#include "exec/renewal.hpp"

#include <utility>

#include "lifetime/release.hpp"

namespace holdfast::detail::exec {

Renewal::~Renewal() {
  if (!job_) return;
  const std::lock_guard lock(job_->mutex);
  job_->lowering.reset();
}

void Renewal::postpone() {
  quiet_ = 0;
  patience_ = std::min<std::uint64_t>(2 * patience_, 1U << 16U);
}

void Renewal::start(const cuda::ContextPointer& context,
                    std::shared_ptr<lower::Lowering> lowering) {
  job_ = std::make_shared<Job>();
  job_->lowering = std::move(lowering);
  is_stale_ = false;
  lifetime::release_later(Owner(nullptr, [context, job = job_](const void*) {
    const std::lock_guard lock(job->mutex);
    context->if_alive(
        [&] { job->has_succeeded = job->lowering && job->lowering->try_to_instantiate(); });
    job->has_ended = true;
  }));
}

std::shared_ptr<lower::Lowering> Renewal::take(std::vector<Owner>& retired) {
  if (!job_ || !job_->has_ended) return nullptr;
  const std::shared_ptr<Job> job = std::exchange(job_, nullptr);
  if (job->has_succeeded && !is_stale_) return std::move(job->lowering);
  retired.push_back(std::move(job->lowering));
  return nullptr;
}

}  // namespace holdfast::detail::exec
