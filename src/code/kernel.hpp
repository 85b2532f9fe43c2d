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
  /// If not, only the parameters' sizes are known, and the user must state their types.
  bool is_typed = true;
  std::vector<std::string> notes{};  // for `explain`
  /// Empty, or for each parameter what its compiler took it to be a multiple of.
  std::vector<std::int64_t> multiples{};

  // Holdfast loads it...
  std::shared_ptr<const Code> code{};
  std::string symbol{};
  bool prints = false;
  bool launches_kernels = false;
  ptx::LaunchRules rules{};
  std::vector<VariableUse> variables{};

  // ...or somebody else has.
  detail::LinkedKernel linked{};
  Owner owner{};
  /// Stands in for `name`, which is costly to find and seldom needed.
  std::function<std::string()> find_name{};

  [[nodiscard]] std::string title() const { return find_name ? find_name() : name; }
  /// Makes it the kernel of `symbol` in `whole`, which must have one.
  void place_in(std::shared_ptr<const Code> whole);
};
using KernelPointer = std::shared_ptr<const Kernel>;

/// "saxpy(float, const float*, float*, int)".
std::string signature(const Kernel& kernel);

/// Null if the kernel is linked into the program, or if it does not exist for this GPU.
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
