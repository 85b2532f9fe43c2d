// The PTX of a graph's kernels. Each module is read once, and its code keeps the result.
#pragma once

#include <set>

#include "check/trial.hpp"
#include "code/kernel.hpp"

namespace holdfast::detail::check {

class Modules {
 public:
  struct Parsed {
    explicit Parsed(std::string_view text) : module(ptx::read(text)), symbols(module) {}
    ptx::Module module;
    ptx::Symbols symbols;
  };

  explicit Modules(code::Architecture gpu) : gpu_(gpu) {}

  [[nodiscard]] code::Architecture gpu() const { return gpu_; }

  /// Why the other calls cannot be made for this kernel, or empty.
  [[nodiscard]] std::string problem_with(const code::Kernel& kernel) const;

  /// For one that no graph keeps.
  const code::KernelPointer& keep(code::KernelPointer kernel) {
    return *kept_.insert(std::move(kernel)).first;
  }
  const Parsed& of(const code::Kernel& kernel);
  const ptx::Function& function_of(const code::Kernel& kernel) {
    return *of(kernel).symbols.find(kernel.symbol)->function;
  }

  const Defendant& defendant_for(const code::Kernel& kernel,
                                 std::span<const ptx::Argument> arguments);
  /// The kernel's module with its source's lines. May run the compiler.
  const ptx::Module& with_lines(const code::Kernel& kernel);
  /// As `ptx::places_of_accesses`, for a function in the kernel's module. May run the compiler.
  const std::vector<std::string>& places_in(const code::Kernel& kernel,
                                            const ptx::Function& function);

 private:
  code::Architecture gpu_;
  std::set<code::KernelPointer> kept_;
  std::map<const code::Code*, std::shared_ptr<const Parsed>> parsed_;
  std::map<const code::Code*, ptx::Module> with_lines_;
  std::map<const ptx::Function*, std::vector<std::string>> places_;
  std::map<std::pair<const code::Kernel*, std::string>, std::shared_ptr<const Defendant>>
      defendants_;
};

}  // namespace holdfast::detail::check
