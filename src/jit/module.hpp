// Kernels and variables found by name, with the types that the compiler gives them.
#pragma once

#include <holdfast/detail/first_argument.hpp>

#include "core/type.hpp"
#include "jit/image.hpp"

namespace holdfast::jit {

struct Kernel {
  std::string name{};
  std::vector<detail::Parameter> parameters{};
  std::vector<std::string> spellings{};  // of the parameters' types
  bool prints = false;
  std::vector<std::string> warnings{};

  // NVRTC compiled it...
  std::shared_ptr<const Image> image{};
  std::string symbol{};
  // ...or nvcc did.
  detail::LinkedKernel linked{};
};

using KernelPointer = std::shared_ptr<const Kernel>;

/// "saxpy(float, const float*, float*, int)".
std::string signature(const Kernel& kernel);

/// Null if nvcc compiled the kernel, or if it does not exist for this GPU.
const ptx::KernelSummary* summary_of(const Kernel& kernel, Architecture gpu);

KernelPointer describe_linked(const detail::LinkedKernel& linked);

struct Variable {
  std::string name;
  std::shared_ptr<const Image> image;
  std::string symbol;
  Type element;
  bool constant;
  std::size_t bytes;
  std::size_t number;  // tells it from the module's other variables
  std::vector<std::string> warnings{};
};

class Module {
 public:
  /// Compiles for the source's architecture, or else for `fallback`.
  Module(Source source, std::vector<std::string> templates, Architecture fallback);

  /// Each gives the same object for the same symbol, and throws `CompileError`.
  KernelPointer kernel(std::string_view name, Where where);
  std::shared_ptr<const Variable> variable(std::string_view name, Where where);

 private:
  void probe_all_kernels();
  std::shared_ptr<const Image> compile_template(const std::string& name, Where where) const;
  KernelPointer probe_kernel(const std::string& name, Where where);
  [[noreturn]] void fail_missing(const std::string& name, const Output& output, Where where) const;

  std::shared_ptr<const Source> source_;
  Target target_;
  std::shared_ptr<const Image> image_;
  std::mutex mutex_;
  bool probed_all_ = false;
  bool uses_function_pointers_ = false;  // any kernel so far
  std::map<std::string, KernelPointer, std::less<>> kernels_;
  std::map<std::string, std::shared_ptr<const Variable>> variables_;
};

/// One of the library's own `extern "C"` kernels, whose arguments need no checking.
KernelPointer own_kernel(std::shared_ptr<const Image> image, std::string name);

}  // namespace holdfast::jit
