// The PTX of a graph's kernels. Each module is read once.
#pragma once

#include "code/kernel.hpp"
#include "ptx/symbols.hpp"

namespace holdfast::detail::check {

class Modules {
 public:
  struct Parsed {
    explicit Parsed(std::string_view text) : module(ptx::read(text)), symbols(module) {}
    ptx::Module module;
    ptx::Symbols symbols;
    std::optional<ptx::Module> with_lines;
  };

  explicit Modules(code::Architecture gpu) : gpu_(gpu) {}

  /// Why the other calls cannot be made for this kernel, or empty.
  [[nodiscard]] std::string problem_with(const code::Kernel& kernel) const;

  Parsed& of(const code::Kernel& kernel);
  const ptx::Function& function_of(const code::Kernel& kernel) {
    return *of(kernel).symbols.find(kernel.symbol)->function;
  }

  /// As `ptx::places_of_accesses`, for a function in the kernel's module. May run the compiler.
  std::vector<std::string> places_in(const code::Kernel& kernel, const ptx::Function& function);

 private:
  code::Architecture gpu_;
  std::map<const code::Code*, Parsed> parsed_;
};

}  // namespace holdfast::detail::check
