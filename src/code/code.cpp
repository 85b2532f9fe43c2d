#include "code/code.hpp"

namespace holdfast::detail::code {

Code::Build::Build(Binary made)
    : binary(std::move(made)),
      summary(ptx::summarise(ptx::read(binary.ptx))),
      variants{{ptx::Prologue::none, binary.cubin}} {}

Code::Code(Architecture gpu, Binary binary, Supplier supplier)
    : supplier_(std::move(supplier)),
      summary_(&builds_.try_emplace(gpu, std::move(binary)).first->second.summary),
      writable_variables_(supplier_.writable(summary_->used_variables)) {}

Code::Build& Code::build_for(Architecture gpu) const {
  const auto known = builds_.find(gpu);
  return (known != builds_.end() ? known : builds_.try_emplace(gpu, supplier_.binary(gpu)).first)
      ->second;
}

const ptx::KernelSummary* Code::summary(const std::string& symbol, Architecture gpu) const {
  const std::lock_guard lock(mutex_);
  const auto& kernels = build_for(gpu).summary.kernels;
  const auto kernel = kernels.find(symbol);
  return kernel == kernels.end() ? nullptr : &kernel->second;
}

Cubin Code::variant(Architecture gpu, ptx::Prologue prologue) const {
  Build& build = build_for(gpu);
  if (const auto known = build.variants.find(prologue); known != build.variants.end())
    return known->second;
  const ptx::Module rewritten = with_prologue(ptx::read(build.binary.ptx), build.summary, prologue);
  return build.variants[prologue] = supplier_.assemble(rewritten, gpu);
}

std::string Code::obstacle(const std::string& symbol, Architecture gpu,
                           ptx::Prologue prologue) const {
  const ptx::KernelSummary* kernel = summary(symbol, gpu);
  if (kernel == nullptr) return "it does not exist for this GPU";
  if (!kernel->obstacle.empty()) return kernel->obstacle;
  const std::lock_guard lock(mutex_);
  if (const std::string& obstacle = build_for(gpu).binary.obstacle; !obstacle.empty())
    return obstacle;
  return variant(gpu, prologue) ? "" : "its rewritten module does not assemble";
}

Cubin Code::cubin(Architecture gpu, ptx::Prologue prologue) const {
  const std::lock_guard lock(mutex_);
  return variant(gpu, prologue);
}

}  // namespace holdfast::detail::code
