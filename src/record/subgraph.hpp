#pragma once

#include <holdfast/tie.hpp>

#include "record/recorder.hpp"

namespace holdfast::detail::record {

/// Copies a built recording into the open scope, and returns the node that stands for it.
Id add_subgraph(Recorder& recorder, const Recording& inner, gsl::span<const Tie> ties, Where where);

}  // namespace holdfast::detail::record
