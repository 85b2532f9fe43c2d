// Rewrites a kernel to load what no kernel in flight writes, such as weights, before it waits for
// its predecessor.
#pragma once

#include "analysis/kernel_info.hpp"

namespace holdfast::detail::rewrite {

/// The kernel with its wait, or nothing if no load can go before that. `are_settled` says for each
/// argument that neither this kernel nor one in flight writes it. With `releases`, it first lets
/// its successor be launched. Its rounding must be stated.
std::optional<kernel::Function> with_late_wait(const analysis::KernelInfo& kernel,
                                               const std::vector<bool>& are_settled, bool releases);

}  // namespace holdfast::detail::rewrite
