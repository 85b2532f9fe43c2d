#pragma once

#include <mutex>
#include <vector>

#include "cuda/call.hpp"

namespace holdfast::detail::cuda {

/// Execs with conditional nodes that will never be launched again. Destroying one waits for the
/// whole GPU and stalls other threads' calls, so they are destroyed together, when a wait is due
/// anyway.
class ParkedExecs {
 public:
  /// `weight` is 1 for a small exec, which holds about 230 KB on the device. Makes no CUDA call.
  void add(cudaGraphExec_t exec, std::size_t weight);
  [[nodiscard]] std::size_t weight() const;
  /// Their context must be current.
  void destroy() noexcept;

 private:
  mutable std::mutex mutex_;
  std::vector<cudaGraphExec_t> execs_;
  std::size_t weight_ = 0;
};

}  // namespace holdfast::detail::cuda
