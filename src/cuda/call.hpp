// The one place where CUDA's statuses are checked.
#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "core/error.hpp"

namespace holdfast::detail::cuda {

/// A failed call on its way up to the public interface, which adds the user's line.
class Failure : public CudaError {
 public:
  using CudaError::CudaError;
};

/// Call when `exit` is called in a host node. CUDA then shuts down under the other threads, whose
/// calls fail. Such a thread waits for the end of the process, since an exception would abort it.
void note_exit_in_host_node() noexcept;

[[noreturn]] void fail(cudaError_t status, std::string_view call);

inline void check(cudaError_t status, std::string_view call) {
  if (status != cudaSuccess) fail(status, call);
}

#ifdef HOLDFAST_FAULT_INJECTION
/// Makes this thread's `n`th call from now fail, or none for 0. Returns what was left of the count
/// before.
std::size_t fail_call_number(std::size_t n);
bool is_due_to_fail();

/// A member of each owner of a CUDA resource, so that tests can count leaks.
struct Counted {
  Counted();
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted();
  static long alive();
};
#else
constexpr bool is_due_to_fail() { return false; }
struct Counted {};
#endif

/// For a call that cleans up or only looks, and so is never made to fail.
template <auto Function, class... Arguments>
cudaError_t quietly(Arguments... arguments) noexcept {
  const cudaError_t status = Function(arguments...);
  // The user's next cudaGetLastError should not report what has been dealt with here.
  if (status != cudaSuccess && cudaPeekAtLastError() == status) cudaGetLastError();
  return status;
}

/// For a call whose failure the caller can recover from.
template <auto Function, class... Arguments>
[[nodiscard]] cudaError_t attempt(Arguments... arguments) {
  return is_due_to_fail() ? cudaErrorUnknown : quietly<Function>(arguments...);
}

template <auto Function>
std::string_view name_of() {
  std::string_view name = __PRETTY_FUNCTION__;
  name.remove_prefix(name.find("cuda", name.find("Function = ")));
  return name.substr(0, name.find_first_of(";]"));
}

/// Throws `Failure` unless the call succeeds.
template <auto Function, class... Arguments>
void call(Arguments... arguments) {
  const cudaError_t status = attempt<Function>(arguments...);
  if (status != cudaSuccess) fail(status, name_of<Function>());
}

}  // namespace holdfast::detail::cuda
