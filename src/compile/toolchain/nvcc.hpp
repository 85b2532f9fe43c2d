#pragma once

#include "compile/toolchain/compiler.hpp"

namespace holdfast::detail::compile {

/// Changes whenever nvcc or one of its tools does, a variable that steers them, or a file that a
/// flag names. Throws `CompileError` if there is no nvcc.
std::string nvcc_identity(const Source& source);

/// nvcc hands its arguments to a shell, so it sees only names of our own making, and flags that are
/// plain words. Throws `CompileError` for any other.
Output run_nvcc(const Source& source, const Request& request);

}  // namespace holdfast::detail::compile
