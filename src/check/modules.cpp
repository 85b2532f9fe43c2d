#include "check/modules.hpp"

#include "ptx/lines.hpp"

namespace holdfast::detail::check {

std::string Modules::problem_with(const code::Kernel& kernel) const {
  const ptx::KernelSummary* summary = code::summary_of(kernel, gpu_);
  const bool has_ptx = summary != nullptr && !kernel.code->binary(gpu_).ptx.empty() &&
                       summary->parameters.size() == kernel.parameters.size();
  return has_ptx ? "" : "Holdfast does not have its PTX";
}

Modules::Parsed& Modules::of(const code::Kernel& kernel) {
  return parsed_.try_emplace(kernel.code.get(), kernel.code->binary(gpu_).ptx).first->second;
}

std::vector<std::string> Modules::places_in(const code::Kernel& kernel,
                                            const ptx::Function& function) {
  std::optional<ptx::Module>& marked = of(kernel).with_lines;
  if (!marked) marked = ptx::read(kernel.code->ptx_with_lines(gpu_));
  return places_of_accesses(function, *marked);
}

}  // namespace holdfast::detail::check
