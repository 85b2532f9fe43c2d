// Which line of its source an access came from.
#pragma once

#include "ptx/symbols.hpp"

namespace holdfast::detail::ptx {

/// For each statement of `function` that has an address or meets other threads: "blur.cu:7", from
/// the same function in `marked`, a module that was compiled with -lineinfo. If that does not say,
/// the instruction itself.
std::vector<std::string> places_of_accesses(const Function& function, const Module& marked);

}  // namespace holdfast::detail::ptx
