// Assembles the kernels that Holdfast has written.
#pragma once

#include "code/lifted.hpp"

namespace holdfast::detail::compile {

/// A module that has no header, and that states all its rounding. Null if it does not assemble.
std::shared_ptr<const code::Code> assemble_module(const ptx::Module& module,
                                                  code::Architecture gpu);
/// The same for one kernel.
code::KernelPointer assemble_kernel(const kernel::Function& function, const std::string& name,
                                    code::Architecture gpu);

}  // namespace holdfast::detail::compile
