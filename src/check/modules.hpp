// A graph's kernels as the checker needs them. Their code keeps the results.
#pragma once

#include <set>

#include "check/launch_check.hpp"
#include "code/lifted.hpp"

namespace holdfast::detail::check {

class Modules {
 public:
  explicit Modules(code::Architecture gpu) : gpu_(gpu) {}

  [[nodiscard]] code::Architecture gpu() const { return gpu_; }

  /// Why the other calls cannot be made for this kernel, or empty.
  [[nodiscard]] std::string problem_with(const code::Kernel& kernel) const;

  /// For one that no graph keeps.
  const code::KernelPointer& keep(code::KernelPointer kernel) {
    return *kept_.insert(std::move(kernel)).first;
  }

  const CheckedKernel& checked_kernel(const code::Kernel& kernel,
                                      std::span<const analysis::Argument> arguments);
  /// Where an access of the kernel is in its source, as `ptx::places_of_accesses` says. May run the
  /// compiler.
  const std::string& place_of(const code::Kernel& kernel, const kernel::Instruction& access);

 private:
  code::Architecture gpu_;
  std::set<code::KernelPointer> kept_;

  std::map<const code::Code*, ptx::Module> with_lines_;
  std::map<const ptx::Function*, std::vector<std::string>> places_;
  std::map<std::pair<const code::Kernel*, std::string>, std::shared_ptr<const CheckedKernel>>
      checked_;
};

}  // namespace holdfast::detail::check
