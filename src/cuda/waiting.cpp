#include "cuda/waiting.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace holdfast::detail::cuda {
namespace {

thread_local Interruptible::Check interruption = nullptr;

/// Spins at first, as CUDA's own waits do. Then it naps, for a small part of the time so far.
template <auto Query, class Handle>
void poll(Handle handle) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  auto checked = start;
  for (;;) {
    const cudaError_t status = attempt<Query>(handle);
    if (status != cudaErrorNotReady) return check(status, name_of<Query>());
    const auto now = Clock::now();
    if (now - start < 5ms) continue;
    std::this_thread::sleep_for(std::min<Clock::duration>((now - start) / 100, 1ms));
    if (now - checked < 20ms) continue;
    interruption();
    checked = now;
  }
}

}  // namespace

Interruptible::Interruptible(Check check) noexcept : outer_(std::exchange(interruption, check)) {}
Interruptible::~Interruptible() { interruption = outer_; }

// Even after polling, it takes the real wait to flush what kernels have printed.

void wait_for(cudaEvent_t event) {
  if (interruption != nullptr) poll<cudaEventQuery>(event);
  call<cudaEventSynchronize>(event);
}

void wait_for(cudaStream_t stream) {
  if (interruption != nullptr) poll<cudaStreamQuery>(stream);
  call<cudaStreamSynchronize>(stream);
}

}  // namespace holdfast::detail::cuda
