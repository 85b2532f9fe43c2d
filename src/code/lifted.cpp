#include "code/lifted.hpp"

#include "core/text.hpp"
#include "kernel/lift.hpp"

namespace holdfast::detail::code {

bool has_ptx(const Kernel& kernel, Architecture gpu) {
  return summary_of(kernel, gpu) != nullptr && !kernel.code->binary(gpu).ptx.empty();
}

const Parsed& parsed(const Kernel& kernel, Architecture gpu) {
  return *kernel.code->derived(core::cat("parsed ", gpu), [&] {
    return std::make_shared<const Parsed>(kernel.code->binary(gpu).ptx);
  });
}

kernel::FunctionPointer lifted(const Kernel& kernel, Architecture gpu) {
  return kernel.code->derived(core::cat("lifted ", kernel.symbol, ' ', gpu), [&] {
    const ptx::Symbols& symbols = parsed(kernel, gpu).symbols;
    return kernel::Lifter(symbols).lift(*symbols.find(kernel.symbol)->function);
  });
}

}  // namespace holdfast::detail::code
