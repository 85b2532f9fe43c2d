// Has one thread do the work of several, each instruction for all before the next. That is an order
// in which the GPU could have run them anyway, so it needs no proof about their addresses.
#pragma once

#include "rewrite/specialise/specialise.hpp"

namespace holdfast::detail::rewrite {

/// The threads stay in step until one starts a second round of a loop. It then ends on its own,
/// after the others. Throws `kernel::Unsupported`.
Function coarsened(const KernelInfo& kernel, const LaunchFacts& facts, const Recipe& recipe);

}  // namespace holdfast::detail::rewrite
