#pragma once

#include "code/kernel.hpp"

namespace holdfast::detail::compile {

/// Sets a kernel's parameters from its symbol and its code, without a compiler. Returns whether
/// that told all there is to know: a mangled name says nothing of a class.
bool read_signature(code::Kernel& kernel);

}  // namespace holdfast::detail::compile
