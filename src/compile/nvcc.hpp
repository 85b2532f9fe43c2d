#pragma once

#include "compile/compiler.hpp"

namespace holdfast::detail::compile {

/// Changes whenever nvcc does, or the variables that steer it. Throws `CompileError` if there is
/// none.
std::string nvcc_identity(Where where);

/// nvcc hands its arguments to a shell, so it sees only names of our own making, and flags that are
/// plain words. Throws `CompileError` for any other.
Output run_nvcc(const Source& source, const Request& request);

}  // namespace holdfast::detail::compile
