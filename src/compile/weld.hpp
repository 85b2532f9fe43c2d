// The assembler's part in fusing kernels.
#pragma once

#include "code/kernel.hpp"
#include "ptx/listing.hpp"

namespace holdfast::detail::compile {

/// A kernel of `code` with its rounding stated as the assembler chose it. Nothing unless the
/// machine code of the two shows that: by being the same or, where that is enough, by having the
/// same arithmetic.
std::optional<ptx::Function> pin_rounding(const ptx::Listing& listing, const code::Code& code,
                                          code::Architecture gpu);

/// A module that has no header, and that states all its rounding. Null if it does not assemble.
std::shared_ptr<const code::Code> assemble_module(std::string text, code::Architecture gpu);
/// The same for a module of one kernel.
code::KernelPointer assemble_kernel(std::string text, std::string name, code::Architecture gpu);

}  // namespace holdfast::detail::compile
