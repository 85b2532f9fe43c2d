// Rewrites a kernel to load what no kernel in flight writes, such as weights, before it waits for
// its predecessor.
#pragma once

#include "ptx/origins.hpp"

namespace holdfast::detail::ptx {

/// The kernel with its wait, or nothing if no load can go before that. `are_settled` says for each
/// argument that neither this kernel nor one in flight writes it. With `releases`, it first lets
/// its successor be launched. Its rounding must be stated.
std::optional<Function> with_late_wait(const Listing& listing, const Origins& origins,
                                       const std::vector<bool>& are_settled, bool releases);

}  // namespace holdfast::detail::ptx
