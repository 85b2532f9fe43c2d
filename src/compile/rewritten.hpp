// Assembles the kernels that Holdfast has written.
#pragma once

#include "code/lifted.hpp"

namespace holdfast::detail::compile {

/// Code without a summary can be launched, but not rewritten again.
enum class Summarised : bool { no, yes };

/// Of the module that `write` returns, which has no header, and states all its rounding. Null if it
/// does not assemble, or if `write` throws `kernel::Unsupported`. A warm start does not call that,
/// so `recipe` must stand for all that the module depends on.
std::shared_ptr<const code::Code> assemble_module(std::string_view recipe,
                                                  const std::function<ptx::Module()>& write,
                                                  code::Architecture gpu, Summarised summarised);

/// The same for one kernel, without a summary.
code::KernelPointer assemble_kernel(std::string_view recipe,
                                    const std::function<kernel::Function()>& write,
                                    const std::string& name, code::Architecture gpu);

}  // namespace holdfast::detail::compile
