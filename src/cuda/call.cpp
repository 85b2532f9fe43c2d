#include "cuda/call.hpp"

#include <atomic>
#include <thread>
#include <utility>

namespace holdfast::detail::cuda {

namespace {
std::atomic<std::thread::id> exiting_thread;
}

void note_exit_in_host_node() noexcept { exiting_thread = std::this_thread::get_id(); }

void fail(cudaError_t status, std::string_view call) {
  // Not for ever, since a static destructor may be joining this thread.
  if (const std::thread::id exiting = exiting_thread;
      exiting != std::thread::id() && exiting != std::this_thread::get_id())
    std::this_thread::sleep_for(std::chrono::seconds(10));
  const bool no_gpu = status == cudaErrorInsufficientDriver || status == cudaErrorNoDevice ||
                      status == cudaErrorStubLibrary;
  throw Failure(
      core::cat(no_gpu ? "this needs a GPU and a driver for it: " : "", call, " failed with ",
                cudaGetErrorName(status), " (", cudaGetErrorString(status), ')'),
      status);
}

#ifdef HOLDFAST_FAULT_INJECTION
namespace {
thread_local std::size_t calls_until_failure = 0;
std::atomic<long> counted{0};
}  // namespace

std::size_t fail_call_number(std::size_t n) { return std::exchange(calls_until_failure, n); }
bool is_due_to_fail() {
  if (calls_until_failure == 0) return false;
  return --calls_until_failure == 0;
}

Counted::Counted() { ++counted; }
Counted::~Counted() { --counted; }
long Counted::alive() { return counted; }
#endif

}  // namespace holdfast::detail::cuda
