#include "code/kernel.hpp"

namespace holdfast::detail::code {

void Kernel::place_in(std::shared_ptr<const Code> whole) {
  code = std::move(whole);
  const analysis::KernelSummary& summary = code->summary().kernels.at(symbol);
  prints = summary.prints;
  launches_kernels = summary.launches_kernels;
  rules = summary.rules;
  variables = code->variables_of(summary);
}

std::string Kernel::key() const {
  return symbol + core::join(fields, "", [](const rewrite::PointerField& field) {
           return core::cat(' ', field.parameter, field.has_bias ? '+' : '.', field.offset);
         });
}

std::size_t Kernel::own_parameters() const {
  std::size_t count = parameters.size();
  for (const rewrite::PointerField& field : fields) count -= field.has_bias ? 2 : 1;
  return count;
}

std::size_t Kernel::source_of(std::size_t parameter) const {
  std::size_t source = parameter;
  for (std::size_t next = own_parameters(); const rewrite::PointerField& field : fields) {
    if (parameter >= next) source = field.parameter;
    next += field.has_bias ? 2 : 1;
  }
  return source;
}

std::string signature(const Kernel& kernel) {
  return core::cat(kernel.name, '(', core::join(kernel.spellings, ", "), ')');
}

const analysis::KernelSummary* summary_of(const Kernel& kernel, Architecture gpu) {
  return kernel.code ? kernel.code->summary(kernel.symbol, gpu) : nullptr;
}

Kernel describe_linked(const detail::LinkedKernel& linked) {
  Kernel kernel{.parameters = {linked.parameters.begin(), linked.parameters.end()},
                .linked = linked};
  for (const auto& parameter : kernel.parameters) {
    kernel.spellings.push_back(core::spell(parameter.type));
  }
  return kernel;
}

KernelPointer own_kernel(std::shared_ptr<const Code> code, std::string name) {
  return std::make_shared<const Kernel>(
      Kernel{.name = name, .code = std::move(code), .symbol = std::move(name)});
}

}  // namespace holdfast::detail::code
