#pragma once

#include "compile/toolchain/compiler.hpp"

namespace holdfast::detail::compile {

/// A source that fails for want of what nvcc would give it is tried again with that.
Output run_nvrtc(const Source& source, const Request& request);

}  // namespace holdfast::detail::compile
