// The waits that a user asks for. Another language's signals can cut them short.
#pragma once

#include "cuda/call.hpp"

namespace holdfast::detail::cuda {

/// While one lives, this thread's waits call `check` now and then, and end if it throws.
class Interruptible {
 public:
  using Check = void (*)();
  explicit Interruptible(Check check) noexcept;
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

 private:
  Check outer_;
};

void wait_for(cudaEvent_t event);
void wait_for(cudaStream_t stream);

}  // namespace holdfast::detail::cuda
