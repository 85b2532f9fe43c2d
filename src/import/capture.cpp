#include "core/error.hpp"
#include "import/read.hpp"

namespace holdfast::detail::import {
namespace {

/// One that the legacy default stream waits for. CUDA then refuses work on that stream, which would
/// else run once, at once, and be missing from the graph.
class BlockingStream : public cuda::Owned<cudaStream_t, cudaStreamDestroy> {
 public:
  explicit BlockingStream(cuda::ContextPointer context) : Owned(std::move(context)) {
    cuda::call<cudaStreamCreate>(out());
  }
};

}  // namespace

std::shared_ptr<const cuda::Graph> capture(const std::function<cudaError_t(cudaStream_t)>& work,
                                           bool is_per_thread, Where where) {
  const cuda::ContextPointer context = cuda::Context::current();
  std::optional<BlockingStream> own;
  {
    const cuda::Scope scope(*context);
    if (!is_per_thread) own.emplace(context);
  }
  cudaStream_t stream = own ? own->get() : cudaStreamPerThread;
  cuda::call<cudaStreamBeginCapture>(stream, cudaStreamCaptureModeRelaxed);
  std::exception_ptr error;
  cudaError_t returned = cudaSuccess;
  try {
    returned = work(stream);
  } catch (...) {
    error = std::current_exception();
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t status = cuda::quietly<cudaStreamEndCapture>(stream, &captured);
  auto graph =
      std::make_shared<const cuda::Graph>(context, status == cudaSuccess ? captured : nullptr);
  if (error) std::rethrow_exception(error);
  const char* const advice =
      is_per_thread ? "compile it with --default-stream per-thread, or have it take a cudaStream_t"
                    : "it must put all its work on the stream that it is given";
  if (status == cudaErrorStreamCaptureUnjoined)
    cuda::fail(status,
               "the function has put work on another stream that its own does not wait for: "
               "cudaStreamEndCapture");
  if (status != cudaSuccess) {
    cuda::fail(status, core::cat("the function broke its capture, as a use of the legacy default "
                                 "stream or a wait for the GPU does; ",
                                 advice, ": cudaStreamEndCapture"));
  }
  cuda::check(returned, "the captured function");
  std::size_t nodes = 0;
  cuda::call<cudaGraphGetNodes>(graph->get(), nullptr, &nodes);
  if (nodes == 0) core::fail(where, "the function recorded nothing; ", advice);
  return graph;
}

}  // namespace holdfast::detail::import
