// Launching an exec from Python, and waiting for it.
#pragma once

#include "host/host_thread.hpp"
#include "objects.hpp"

namespace holdfast::detail::python {

/// What the frameworks whose arrays it holds would use now.
cudaStream_t current_stream(const ExecObject& exec);

/// Throws if one of its arrays has moved.
void check_loans(const ExecObject& exec);

/// Null unless the stream is being captured.
cuda::ContextPointer capturing_context(cudaStream_t stream, Where where);

/// Throws under a capture, in which `what` cannot wait. Call it without the lock.
void refuse_capture(cudaStream_t stream, const char* what, Where where);

LaunchObject launch_on(ExecObject& exec, cudaStream_t stream);
void run(ExecObject& exec);
void wait_for(ExecObject& exec);

/// `waited.wait()`, which also waits for the host functions that are late. Call it without the
/// lock.
template <class Waited>
void wait_for(Waited& waited, Where where) {
  try {
    waited.wait(where);
  } catch (const std::exception&) {
    wait_for_late_jobs();
    throw;
  }
  // A late one may have failed since.
  wait_for_late_jobs();
  if (has_had_late_jobs()) waited.wait(where);
}

}  // namespace holdfast::detail::python
