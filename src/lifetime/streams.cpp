#include "lifetime/streams.hpp"

#include <atomic>
#include <set>

#include "cuda/stream_turn.hpp"
#include "cuda/versions.hpp"
#include "lifetime/release.hpp"
#include "lifetime/user_object.hpp"

namespace holdfast::detail::lifetime {
namespace {

struct Capture {
  cudaGraph_t graph = nullptr;
  const cudaGraphNode_t* last = nullptr;
  std::size_t count = 0;
};

Capture capture_on(cudaStream_t stream) {
  Capture capture;
  cudaStreamCaptureStatus status{};
  const cudaGraphEdgeData* edges = nullptr;  // a plain edge in their place only waits longer
  cuda::call<cuda::stream_get_capture_info>(stream, &status, nullptr, &capture.graph, &capture.last,
                                            &edges, &capture.count);
  return capture;
}

/// What a callback is given. The closure crosses to the driver's thread through an atomic, so that
/// ThreadSanitizer can see the order that the driver provides.
struct Callback {
  explicit Callback(std::shared_ptr<detail::Closure> function) : owner(std::move(function)) {
    closure = owner.get();
  }

  void operator()() const noexcept {
    const InCallback inside;
    try {
      detail::Exchange unused;
      (*closure)(nullptr, unused);
    } catch (...) {
      core::report(std::current_exception());
    }
  }

  std::shared_ptr<detail::Closure> owner;
  std::atomic<detail::Closure*> closure;
};

void run_each_replay(void* data) noexcept { (*static_cast<const Callback*>(data))(); }

void run_once(cudaStream_t /*stream*/, cudaError_t status, void* data) noexcept {
  const std::unique_ptr<Callback> callback(static_cast<Callback*>(data));
  if (callback->closure != nullptr && status == cudaSuccess) (*callback)();
  release_later(std::move(callback->owner));
}

}  // namespace

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  cuda::call<cudaStreamIsCapturing>(stream, &status);
  if (status == cudaStreamCaptureStatusInvalidated)
    cuda::fail(cudaErrorStreamCaptureInvalidated, "joining the capture");
  return status == cudaStreamCaptureStatusActive;
}

void append_to_capture(cudaStream_t stream, cudaGraph_t graph, cudaEvent_t after) {
  const Capture capture = capture_on(stream);
  cudaGraphNode_t wait = nullptr;
  cudaGraphNode_t child = nullptr;
  // A node cannot be removed during a capture, so the child goes in when nothing else can fail.
  if (after != nullptr)
    cuda::call<cudaGraphAddEventWaitNode>(&wait, capture.graph, capture.last, capture.count, after);
  cuda::call<cudaGraphAddChildGraphNode>(&child, capture.graph,
                                         wait != nullptr ? &wait : capture.last,
                                         wait != nullptr ? 1 : capture.count, graph);
  cuda::check(
      cuda::quietly<cuda::stream_update_capture_dependencies>(
          stream, &child, nullptr, std::size_t{1}, unsigned{cudaStreamSetCaptureDependencies}),
      "cudaStreamUpdateCaptureDependencies");
}

void add_loops_to_capture(
    cudaStream_t stream, cudaEvent_t after,
    const std::function<std::vector<cudaGraphNode_t>(cudaGraph_t, cudaGraphNode_t)>& add) {
  const Capture capture = capture_on(stream);
  std::set<cudaGraphNode_t> earlier(capture.last, capture.last + capture.count);
  std::size_t count = 0;
  cuda::call<cudaGraphGetNodes>(capture.graph, nullptr, &count);
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0) cuda::call<cudaGraphGetNodes>(capture.graph, nodes.data(), &count);
  for (cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type{};
    // Some drivers answer for a conditional node with an error.
    if (cuda::quietly<cudaGraphNodeGetType>(node, &type) != cudaSuccess ||
        type == cudaGraphNodeTypeConditional)
      earlier.insert(node);
  }
  nodes.assign(earlier.begin(), earlier.end());
  cudaGraphNode_t start = nullptr;
  after != nullptr
      ? cuda::call<cudaGraphAddEventWaitNode>(&start, capture.graph, nodes.data(), nodes.size(),
                                              after)
      : cuda::call<cudaGraphAddEmptyNode>(&start, capture.graph, nodes.data(), nodes.size());
  try {
    nodes = add(capture.graph, start);
    cuda::call<cuda::stream_update_capture_dependencies>(
        stream, nodes.data(), nullptr, nodes.size(), unsigned{cudaStreamSetCaptureDependencies});
  } catch (...) {
    // Half a graph must never run. CUDA has no call that spoils a capture, but a query does.
    cuda::quietly<cudaStreamQuery>(stream);
    throw;
  }
}

void launch_host_func(cudaStream_t stream, std::shared_ptr<detail::Closure> closure) {
  const cuda::Sandbox sandbox;
  auto callback = std::make_unique<Callback>(std::move(closure));
  void* const data = callback.get();
  if (is_capturing(stream)) {
    attach(capture_on(stream).graph, std::move(callback));
    cuda::call<cudaLaunchHostFunc>(stream, &run_each_replay, data);
  } else {
    const cuda::StreamTurn turn(stream);
    // Unlike cudaLaunchHostFunc, this calls back after a device fault too, so the closure is freed.
    cuda::call<cudaStreamAddCallback>(stream, &run_once, data, 0U);
    std::ignore = callback.release();
  }
}

std::optional<cudaError_t> record_or_wait(const cuda::Event& event, cudaStream_t stream) noexcept {
  if (cuda::attempt<cudaEventRecord>(event.get(), stream) == cudaSuccess) return std::nullopt;
  return cuda::quietly<cudaStreamSynchronize>(stream);
}

void keep_alive(cudaStream_t stream, Owner owner) {
  const cuda::Sandbox sandbox;
  if (is_capturing(stream)) return attach(capture_on(stream).graph, std::move(owner));
  try {
    const cuda::ContextPointer context = cuda::Context::of(stream);
    const cuda::Scope scope(*context);
    auto end = std::make_shared<const cuda::Event>(context);
    const cuda::StreamTurn turn(stream);
    // Execs use their addresses as lanes, and no address has the top bit set.
    if (!record_or_wait(*end, stream))
      release_later(std::move(owner), std::move(end), turn.stream_id() | 1ULL << 63U);
  } catch (const CudaError&) {
    cuda::quietly<cudaStreamSynchronize>(stream);  // before the owner goes
    throw;
  }
}

}  // namespace holdfast::detail::lifetime
