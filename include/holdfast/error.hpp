#pragma once

#include <cuda_runtime_api.h>

#include <exception>
#include <functional>
#include <stdexcept>
#include <string>

namespace holdfast {

/// The base of all that Holdfast throws. `what()` starts with the caller's file and line.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Device code could not be read or compiled. `what()` includes the compiler's log.
class CompileError : public Error {
 public:
  using Error::Error;
};

/// The library was misused. The object that threw is as it was before the call.
class GraphError : public Error {
 public:
  using Error::Error;
};

/// Under `check_bounds`, a kernel tried an access that it may not make. The access was left out,
/// and the exec can launch again.
class AccessError : public Error {
 public:
  using Error::Error;
};

/// A CUDA call failed.
class CudaError : public Error {
 public:
  CudaError(const std::string& message, cudaError_t code) : Error(message), code_(code) {}

  /// CUDA's status. `what()` names the call and, if there is one, the node.
  [[nodiscard]] cudaError_t code() const noexcept { return code_; }

 private:
  cudaError_t code_;
};

/// Sends errors that nobody can wait for to `handler`, and returns the handler it replaces. An
/// empty handler restores the default, which prints to `stderr`. The handler may run on a driver
/// thread, where it must not call CUDA.
std::function<void(std::exception_ptr)> set_error_handler(
    std::function<void(std::exception_ptr)> handler);

}  // namespace holdfast
