#pragma once

#include "kernel/function.hpp"

namespace holdfast::detail::kernel {

/// For each value, the value whose register it takes. A block's parameter shares one with its
/// arguments wherever their lives do not overlap. So a lifted function gets its own registers back,
/// and the assembler gives the same machine code for it.
std::vector<Value> coalesce(const Function& function);

}  // namespace holdfast::detail::kernel
