#include "code/lifted.hpp"

#include "core/text.hpp"
#include "kernel/lift.hpp"
#include "rewrite/parameters.hpp"

namespace holdfast::detail::code {

bool has_ptx(const Kernel& kernel, Architecture gpu) {
  return summary_of(kernel, gpu) != nullptr && !kernel.code->binary(gpu).ptx.empty() &&
         !kernel.code->binary(gpu).without_ptx.contains(kernel.symbol);
}

const Parsed& parsed(const Kernel& kernel, Architecture gpu) {
  return *kernel.code->derived(core::cat("parsed ", gpu), [&] {
    return std::make_shared<const Parsed>(kernel.code->binary(gpu).ptx);
  });
}

kernel::FunctionPointer lifted(const Kernel& kernel, Architecture gpu) {
  if (kernel.fields.empty()) return lifted_as_written(kernel, gpu);
  return kernel.code->derived(core::cat("apart ", kernel.key(), ' ', gpu), [&] {
    return rewrite::with_pointers_apart(lifted_as_written(kernel, gpu), kernel.fields);
  });
}

kernel::FunctionPointer lifted_as_written(const Kernel& kernel, Architecture gpu) {
  return kernel.code->derived(core::cat("lifted ", kernel.symbol, ' ', gpu), [&] {
    const ptx::Symbols& symbols = parsed(kernel, gpu).symbols;
    return kernel::Lifter(symbols).lift(*symbols.find(kernel.symbol)->function);
  });
}

}  // namespace holdfast::detail::code
