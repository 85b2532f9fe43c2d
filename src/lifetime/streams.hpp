// Callbacks, owners and graphs added to a stream that somebody else may be capturing.
#pragma once

#include <holdfast/detail/closure.hpp>

#include <functional>
#include <vector>

#include "cuda/handles.hpp"

namespace holdfast::detail::lifetime {

/// Throws if the stream's capture is already broken.
bool is_capturing(cudaStream_t stream);

/// Adds a copy of `graph`, with its user objects, as the next work of a capturing stream. Each
/// replay first waits for `after`, if there is one.
void append_to_capture(cudaStream_t stream, cudaGraph_t graph, cudaEvent_t after);

void launch_host_func(cudaStream_t stream, std::shared_ptr<detail::Closure> closure);
void keep_alive(cudaStream_t stream, Owner owner);

/// Records `event` after the stream's work. If it cannot, waits for that work, so that the caller
/// can still tell when to let go of things; gives the status of that wait then.
[[nodiscard]] std::optional<cudaError_t> record_or_wait(const cuda::Event& event,
                                                        cudaStream_t stream) noexcept;

/// The same for nodes that cannot be nested. `add(graph, start)` adds them after `start`, and
/// returns the last. Two loops side by side can hang the GPU, so `start` is after all that the
/// capture has.
void add_loops_to_capture(
    cudaStream_t stream, cudaEvent_t after,
    const std::function<std::vector<cudaGraphNode_t>(cudaGraph_t, cudaGraphNode_t)>& add);

}  // namespace holdfast::detail::lifetime
