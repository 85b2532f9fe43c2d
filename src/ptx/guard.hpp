// Rewrites a kernel so that it leaves out each bad access, and reports the first.
#pragma once

#include "ptx/sites.hpp"

namespace holdfast::detail::ptx {

/// A module with just the kernel that starts `reached`, and what that needs of `module`. It takes
/// a `Table` as one more parameter. `most_registers` is for each thread, or 0.
Module with_guards(const Module& module, std::span<const Symbol* const> reached, const Sites& sites,
                   std::size_t most_registers);

}  // namespace holdfast::detail::ptx
