// What a kernel node may touch. Proofs and guards judge by the same list.
#pragma once

#include "ir/guard.hpp"

namespace holdfast::detail::check {

using ir::Id;

/// Its arguments, the buffers inside its derived arguments, and what it declares.
std::vector<ir::AllowedRange> allowed_ranges(const ir::Recording& recording, Id node);

/// The ranges for an address that comes from the one at `index`: that one and, if a declaration
/// speaks for it, those that are declared in the same memory.
std::vector<std::size_t> ranges_through(const ir::Recording& recording, Id node,
                                        const std::vector<ir::AllowedRange>& allowed,
                                        std::size_t index);

}  // namespace holdfast::detail::check
