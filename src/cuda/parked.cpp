#include "cuda/parked.hpp"

#include <utility>

namespace holdfast::detail::cuda {

void ParkedExecs::add(cudaGraphExec_t exec, std::size_t weight) {
  const std::lock_guard lock(mutex_);
  execs_.push_back(exec);
  weight_ += weight;
}

std::size_t ParkedExecs::weight() const {
  const std::lock_guard lock(mutex_);
  return weight_;
}

void ParkedExecs::destroy() noexcept {
  std::unique_lock lock(mutex_);
  const std::vector<cudaGraphExec_t> execs = std::exchange(execs_, {});
  weight_ = 0;
  lock.unlock();
  for (cudaGraphExec_t exec : execs) quietly<cudaGraphExecDestroy>(exec);
}

}  // namespace holdfast::detail::cuda
