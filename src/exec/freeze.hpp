// A graph that owns one moment of an exec, for others to clone, nest and launch.
#pragma once

#include "exec/storage.hpp"

namespace holdfast::detail::exec {

/// Throws for what CUDA cannot clone. `purpose` completes "... so it cannot".
void refuse_unclonable(const ir::Recording& recording, std::string_view purpose, Where where);

/// `also` is kept with the rest.
std::unique_ptr<cuda::Graph> freeze(const std::shared_ptr<const IndexedPlan>& indexed,
                                    const Storage& storage, lower::Environment& environment,
                                    Owner also = nullptr);

/// A frozen graph with buffers of its own, in the current context.
std::unique_ptr<cuda::Graph> make_native(const BuiltGraph& graph, Where where);

}  // namespace holdfast::detail::exec
