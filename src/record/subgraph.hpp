#pragma once

#include <holdfast/tie.hpp>

#include <gsl/span>

#include <functional>

#include "record/recorder.hpp"

namespace holdfast::detail::record {

/// A built graph.
struct Inner {
  const Recording& outline;                 // may have deferred subgraphs
  std::function<const Recording&()> whole;  // has none; the function owns the graph
};

/// Adds a graph to the open scope, and returns the node that stands for it. Nesting can double a
/// graph at each level, so a large one with subgraphs of its own is only counted for now.
Id add_subgraph(Recorder& recorder, const Inner& inner, gsl::span<const Tie> ties, Where where);

/// Copies the deferred subgraphs in. Throws for what is wrong with their ties.
Recording with_all_subgraphs(Recording outline);

}  // namespace holdfast::detail::record
