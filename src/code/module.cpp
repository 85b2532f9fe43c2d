#include "code/module.hpp"

namespace holdfast::detail::code {

KernelPointer Module::kernel(std::string_view name, Where where) {
  const std::lock_guard lock(mutex_);
  if (const auto known = kernels_.find(name); known != kernels_.end()) return known->second;
  auto found = std::make_shared<const Kernel>(finder_.kernel(std::string(name), where));
  return kernels_.emplace(name, std::move(found)).first->second;
}

std::shared_ptr<const Variable> Module::variable(std::string_view name, Where where) {
  const std::lock_guard lock(mutex_);
  Variable found = finder_.variable(std::string(name), where);
  auto& known = variables_[found.symbol];
  found.number = variables_.size();
  if (!known) known = std::make_shared<const Variable>(std::move(found));
  return known;
}

}  // namespace holdfast::detail::code
