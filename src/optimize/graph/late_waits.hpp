#pragma once

#include "optimize/calls.hpp"

namespace holdfast::detail::optimize {

/// Gives steps that are launched early a kernel that loads what it can before it waits. Returns how
/// many. The programmatic edges and prologues must be final.
std::size_t sink_waits(Calls& calls, ir::Schedule& steps);

}  // namespace holdfast::detail::optimize
