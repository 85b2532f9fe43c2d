// Rewrites a kernel so that it leaves out each bad access, and reports the first.
#pragma once

#include "rewrite/guard/sites.hpp"

namespace holdfast::detail::rewrite {

/// It takes a `Table` as one more parameter. `most_registers` is for each thread, or 0. May throw
/// `kernel::Unsupported`.
kernel::FunctionPointer with_guards(const kernel::Function& kernel, const Sites& sites,
                                    std::size_t most_registers);

}  // namespace holdfast::detail::rewrite
