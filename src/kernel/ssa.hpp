#pragma once

#include "kernel/flow.hpp"

namespace holdfast::detail::kernel {

/// What every pass ends with. While it works, a pass may set a value many times, or on some ways
/// only; this gives each assignment a value of its own, drops the blocks and symbols that nothing
/// leads to, and verifies the result. May throw `Unsupported`.
Function finished(Function function);

/// The first rule of the form that it breaks, or empty.
std::string verify(const Function& function);

}  // namespace holdfast::detail::kernel
