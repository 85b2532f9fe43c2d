#pragma once

#include <holdfast/detail/handle.hpp>

#include <cuda_runtime_api.h>

namespace holdfast {
namespace detail::cuda {
class SharedEvent;
}

/// An event, for meeting other streams and execs in the middle of a launch. Copies share it, and so
/// do the graphs that name it. It is made at its first use on a GPU, in that context, and is done
/// until it is recorded.
class Event {
 public:
  Event();

  /// Wraps somebody else's event, and owns nothing: the caller keeps it alive.
  [[nodiscard]] static Event borrow(cudaEvent_t event,
                                    detail::Where where = detail::Where::current());

  /// Whether the work before its latest record has ended. Never blocks. Throws `CudaError`.
  [[nodiscard]] bool done(detail::Where where = detail::Where::current()) const;

  /// Blocks until that is so. Throws `CudaError`.
  void wait(detail::Where where = detail::Where::current()) const;

  /// Throws `CudaError` if the event has yet to be made, and cannot be.
  [[nodiscard]] cudaEvent_t get(detail::Where where = detail::Where::current()) const;
  operator cudaEvent_t() const { return get(); }

 private:
  friend detail::Internals;
  std::shared_ptr<detail::cuda::SharedEvent> inside_;
};

}  // namespace holdfast
