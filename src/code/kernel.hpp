// Kernels and variables, with their types.
#pragma once

#include <holdfast/detail/first_argument.hpp>

#include "code/code.hpp"
#include "core/type.hpp"
#include "rewrite/addresses.hpp"

namespace holdfast::detail::code {

struct Kernel {
  std::string name{};
  std::vector<detail::Parameter> parameters{};
  std::vector<std::string> spellings{};  // of the parameters' types
  /// If not, only the parameters' sizes are known, and the user must state their types.
  bool is_typed = true;
  std::vector<std::string> notes{};  // for `explain`
  /// Empty, or for each parameter what its compiler took it to be a multiple of.
  std::vector<std::int64_t> multiples{};

  // Null unless its code is known.
  std::shared_ptr<const Code> code{};
  std::string symbol{};
  bool prints = false;
  bool launches_kernels = false;
  ptx::LaunchRules rules{};
  std::vector<VariableUse> variables{};

  /// Pointers that are given after the parameters which its code has, and are put in those only
  /// when it is launched. So the analysis sees each as a buffer.
  std::vector<rewrite::PointerField> fields{};
  // Holdfast loads it, unless one of these is set.
  detail::LinkedKernel linked{};
  void* function = nullptr;  // a CUfunction
  Owner owner{};

  [[nodiscard]] bool is_loaded_by_others() const {
    return linked.address != nullptr || function != nullptr;
  }
  /// Tells it from the other kernels of its code.
  [[nodiscard]] std::string key() const;
  /// How many parameters its code has.
  [[nodiscard]] std::size_t own_parameters() const;
  /// Which of those a parameter is, or is a field of.
  [[nodiscard]] std::size_t source_of(std::size_t parameter) const;
  /// Makes it the kernel of `symbol` in `whole`, which must have one.
  void place_in(std::shared_ptr<const Code> whole);
};
using KernelPointer = std::shared_ptr<const Kernel>;

/// "saxpy(float, const float*, float*, int)".
std::string signature(const Kernel& kernel);

/// Null if its code is not known, or if it does not exist for this GPU.
const analysis::KernelSummary* summary_of(const Kernel& kernel, Architecture gpu);

Kernel describe_linked(const detail::LinkedKernel& linked);

struct Variable {
  std::string name;
  std::shared_ptr<const Code> code;
  std::string symbol;
  Type element;  // void if it is not known
  bool constant;
  std::size_t bytes;
  Where where;         // of the call that made its module
  std::size_t number;  // tells it from the other variables of its code
};

/// One of the library's own `extern "C"` kernels, whose arguments need no checking.
KernelPointer own_kernel(std::shared_ptr<const Code> code, std::string name);

}  // namespace holdfast::detail::code
