// Kernels and variables, with their types.
#pragma once

#include <holdfast/detail/first_argument.hpp>

#include "code/code.hpp"
#include "core/type.hpp"

namespace holdfast::detail::code {

struct Kernel {
  std::string name{};
  std::vector<detail::Parameter> parameters{};
  std::vector<std::string> spellings{};  // of the parameters' types
  bool prints = false;
  std::vector<std::string> warnings{};

  // Holdfast loads it...
  std::shared_ptr<const Code> code{};
  std::string symbol{};
  // ...or it is linked into the program.
  detail::LinkedKernel linked{};
};

using KernelPointer = std::shared_ptr<const Kernel>;

/// "saxpy(float, const float*, float*, int)".
std::string signature(const Kernel& kernel);

/// Null if the kernel is linked into the program, or if it does not exist for this GPU.
const ptx::KernelSummary* summary_of(const Kernel& kernel, Architecture gpu);

KernelPointer describe_linked(const detail::LinkedKernel& linked);

struct Variable {
  std::string name;
  std::shared_ptr<const Code> code;
  std::string symbol;
  Type element;
  bool constant;
  std::size_t bytes;
  Where where;             // of the call that made its module
  std::size_t number = 0;  // tells it from the module's other variables
  std::vector<std::string> warnings{};
};

/// One of the library's own `extern "C"` kernels, whose arguments need no checking.
KernelPointer own_kernel(std::shared_ptr<const Code> code, std::string name);

}  // namespace holdfast::detail::code
