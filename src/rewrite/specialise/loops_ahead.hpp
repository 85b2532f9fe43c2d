// Has a loop run several rounds at a time, with all their loads first.
#pragma once

#include "rewrite/specialise/specialise.hpp"

namespace holdfast::detail::rewrite {

/// About so many loads go out together. A thread first works out that it has that many rounds left,
/// and that their stores miss their loads; if not, it runs the loop as it was. Throws
/// `kernel::Unsupported` if no loop suits.
Function with_loads_ahead(const KernelInfo& kernel, const LaunchFacts& facts, unsigned loads);

}  // namespace holdfast::detail::rewrite
