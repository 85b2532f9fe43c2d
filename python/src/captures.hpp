// A Python function as a capture node. `_capture.py` has the frameworks' part.
#pragma once

#include "host/closures.hpp"

namespace holdfast::detail::python {

std::shared_ptr<Closure> capture_closure(BoundCall call);

// For a `_capture.Recording`.

/// Its `take`.
nb::object mover_into(cudaStream_t stream, Where where);
/// Has its `draw` called before each replay. Something else must keep it.
void draw_before_replays(Exchange& exchange, nb::handle recording, Where where);

/// Of the tensors that an exec's captures have touched: throws if one has moved, if `checks`, and
/// adds them to `choice`, if there is one. `common` is what those captures share.
void visit_captured_loans(const Owner& common, bool checks, StreamChoice* choice);

}  // namespace holdfast::detail::python
