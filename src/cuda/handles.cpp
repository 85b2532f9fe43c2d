#include "cuda/handles.hpp"

namespace holdfast::detail::cuda {

bool means_ended(cudaError_t status) noexcept {
  switch (status) {
    case cudaErrorNotReady:
    // These say that the question could not be asked, not that the work failed.
    case cudaErrorNotPermitted:
    case cudaErrorCudartUnloading:
    case cudaErrorCapturedEvent:
    case cudaErrorStreamCaptureUnsupported:
    case cudaErrorStreamCaptureImplicit:
      return false;
    default:
      return true;
  }
}

bool Event::has_ended() const noexcept {
  cudaError_t status = cudaErrorNotReady;
  if (context().if_alive([&] { status = quietly<cudaEventQuery>(get()); }))
    return means_ended(status);
  return context().health() == Context::Health::destroyed;
}

Block::Block(ContextPointer context, Space space, std::size_t bytes)
    : context_(std::move(context)), space_(space), piece_(context_->pool(space).take(bytes)) {
  if (piece_.data != nullptr) return;
  fail(cudaErrorMemoryAllocation,
       core::cat(space == Space::device ? "cudaMalloc of " : "cudaHostAlloc of ",
                 core::byte_size(bytes)));
}

}  // namespace holdfast::detail::cuda
