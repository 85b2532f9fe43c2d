#pragma once

#include <holdfast/detail/handle.hpp>

#include <cuda_runtime_api.h>

namespace holdfast {
namespace detail::cuda {
class Stream;
}

/// Owns a non-blocking stream in the current context. Destroying it does not wait.
class Stream {
 public:
  /// Throws `CudaError`.
  Stream(detail::Where where = detail::Where::current());

  /// The stream, or null after a move.
  [[nodiscard]] cudaStream_t get() const noexcept;
  operator cudaStream_t() const noexcept { return get(); }

  /// Blocks until the stream is idle. Throws `CudaError`.
  void wait(detail::Where where = detail::Where::current()) const;

 private:
  struct Destroy {
    void operator()(detail::cuda::Stream* stream) const noexcept;
  };
  std::unique_ptr<detail::cuda::Stream, Destroy> inside_;
};

}  // namespace holdfast
