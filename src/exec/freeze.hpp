// A graph that owns one moment of an exec, for others to clone, nest and launch.
#pragma once

#include "exec/storage.hpp"

namespace holdfast::detail::exec {

/// Adds an exec as it is now to a stream's capture, after `in_flight` unless that is null.
void add_to_capture(cudaStream_t stream, const std::shared_ptr<const IndexedPlan>& indexed,
                    const Storage& storage, lower::Environment& environment,
                    const cuda::EventPointer& in_flight);

/// A frozen graph with buffers of its own, in the current context.
std::unique_ptr<cuda::Graph> make_native(const BuiltGraph& graph, Where where);

}  // namespace holdfast::detail::exec
