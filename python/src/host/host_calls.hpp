// A Python function as a host node.
#pragma once

#include "host/closures.hpp"

namespace holdfast::detail::python {

/// `may_be_late` is for one outside any graph of ours, which would say so itself.
std::shared_ptr<Closure> host_closure(BoundCall call, bool may_be_late);

}  // namespace holdfast::detail::python
