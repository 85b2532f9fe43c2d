// Gathers kernels into a module, with the variables and functions that they need.
#pragma once

#include <map>
#include <set>

#include "kernel/function.hpp"

namespace holdfast::detail::kernel {

/// Symbols keep their names unless those clash, so the kernels may come from several modules. Every
/// variable is a copy: one that outlasts a launch is not the original's.
class ModuleWriter {
 public:
  void add(const Function& kernel, std::string name);
  /// A kernel as its module has it, and not by way of SSA. It must come first.
  void add_as_written(const ptx::Function& kernel, const ptx::Symbols& symbols,
                      const std::string& name);

  /// It has no header.
  ptx::Module finish() && { return std::move(module_); }

 private:
  std::string claim(const std::string& name);
  const std::string& name_of(const ptx::Symbol& symbol, bool moves_constant);
  const std::string& name_of(const Function& callee);
  ptx::Function written(const Function& function);

  ptx::Module module_;
  std::set<std::string> taken_;
  std::map<std::pair<const void*, bool>, std::string> names_;
};

}  // namespace holdfast::detail::kernel
