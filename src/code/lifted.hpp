// A kernel's PTX in the compiler's form. Each module is read once, and its code keeps the result.
#pragma once

#include "code/kernel.hpp"
#include "kernel/function.hpp"

namespace holdfast::detail::code {

struct Parsed {
  explicit Parsed(std::string_view text) : module(ptx::read(text)), symbols(module) {}
  ptx::Module module;
  ptx::Symbols symbols;
};

/// Whether the others can be called for it.
bool has_ptx(const Kernel& kernel, Architecture gpu);

/// These last as long as the kernel's code.
const Parsed& parsed(const Kernel& kernel, Architecture gpu);
kernel::FunctionPointer lifted_as_written(const Kernel& kernel, Architecture gpu);
/// With the kernel's `fields` as parameters.
kernel::FunctionPointer lifted(const Kernel& kernel, Architecture gpu);

}  // namespace holdfast::detail::code
