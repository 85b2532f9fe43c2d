#include "compile/rewritten.hpp"

#include "compile/assemble.hpp"
#include "compile/code.hpp"
#include "kernel/module_writer.hpp"

namespace holdfast::detail::compile {

std::shared_ptr<const code::Code> assemble_module(const ptx::Module& module, Architecture gpu) {
  const auto source = std::make_shared<const Source>(Source{.name = "fused kernels"});
  const Target target = target_for(gpu);
  Output output = assemble(module, *source, target, {});
  if (!output.succeeded) return nullptr;
  output.ptx = print(module);
  return make_code(source, gpu, binary_from(std::move(output), *source, target), {},
                   std::make_shared<Answers>());
}

code::KernelPointer assemble_kernel(const kernel::Function& function, const std::string& name,
                                    Architecture gpu) {
  kernel::ModuleWriter writer;
  writer.add(function, name);
  auto code = assemble_module(std::move(writer).finish(), gpu);
  return code ? code::own_kernel(std::move(code), name) : nullptr;
}

}  // namespace holdfast::detail::compile
