#pragma once

#include "code/kernel.hpp"

namespace holdfast::detail::code {

/// Kernels and variables by name. Safe to share between threads.
class Module {
 public:
  /// How they are found, which depends on where the code came from. Each throws `CompileError`, and
  /// no two are called at once.
  struct Finder {
    std::function<Kernel(const std::string& name, Where where)> kernel;
    std::function<Variable(const std::string& name, Where where)> variable;
  };

  explicit Module(Finder finder) : finder_(std::move(finder)) {}

  KernelPointer kernel(std::string_view name, Where where);
  /// The same object for the same symbol, however it is named.
  std::shared_ptr<const Variable> variable(std::string_view name, Where where);

 private:
  Finder finder_;
  std::mutex mutex_;
  std::map<std::string, KernelPointer, std::less<>> kernels_;
  std::map<std::string, std::shared_ptr<const Variable>> variables_;
};

}  // namespace holdfast::detail::code
