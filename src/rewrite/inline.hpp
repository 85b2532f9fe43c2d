// Puts functions in the place of their calls, so that an analysis of one function sees into them.
#pragma once

#include "kernel/function.hpp"

namespace holdfast::detail::rewrite {

/// Leaves the calls that are recursive, indirect or into the Toolkit, and all those after the
/// kernel has become long. If it leaves all, the result is `kernel` itself.
kernel::FunctionPointer with_calls_inlined(const kernel::FunctionPointer& kernel);

/// Whether a constant crosses a call, in code that has an approximate instruction. The assembler
/// works such an instruction out more exactly than the GPU does, if it sees its input.
bool may_fold_across_calls(const kernel::Function& kernel);

}  // namespace holdfast::detail::rewrite
