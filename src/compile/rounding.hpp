// Finds out from machine code which multiplies and adds the assembler has contracted.
#pragma once

#include "code/lifted.hpp"

namespace holdfast::detail::compile {

/// The kernel with its rounding stated as the assembler chose it. Null unless the machine code of
/// the two shows that: by being the same or, where that is enough, by having the same arithmetic.
/// It must have been lifted without a problem.
kernel::FunctionPointer pin_rounding(const code::Kernel& kernel, code::Architecture gpu);

/// Holds all that the result of that depends on.
std::string origin_of_pinned(const code::Kernel& kernel, code::Architecture gpu);

}  // namespace holdfast::detail::compile
