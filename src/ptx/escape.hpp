#pragma once

#include "ptx/syntax.hpp"

namespace holdfast::detail::ptx {

/// For each of a kernel's parameters, whether the kernel may leave it, or an address computed from
/// it, where a later kernel could find it. False is a proof; true may only be doubt.
std::vector<bool> escaping_parameters(const Function& kernel);

}  // namespace holdfast::detail::ptx
