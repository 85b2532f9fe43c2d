#include "compile/rewritten.hpp"

#include "compile/assemble.hpp"
#include "compile/code.hpp"
#include "compile/embedded.hpp"
#include "compile/toolchain/carried.hpp"
#include "kernel/flow.hpp"
#include "kernel/module_writer.hpp"

namespace holdfast::detail::compile {
namespace {

/// Its cubin and its PTX, or nothing.
Fields assembled(const ptx::Module& module, const Source& source, Architecture gpu) {
  const Carried::Scope outside(nullptr);  // or a saved graph would hold it twice
  Output output = assemble(module, source, target_for(gpu), {});
  return output.succeeded ? Fields{std::move(output.cubin), print(module)} : Fields{};
}

Fields remembered(const std::string& key, const std::function<ptx::Module()>& write,
                  const Source& source, Architecture gpu) try {
  if (std::optional<Fields> known = recall(key)) return std::move(*known);
  Fields made = assembled(write(), source, gpu);
  if (!made.empty()) remember(key, made);  // the assembler itself may have failed
  return made;
} catch (const kernel::Unsupported&) {
  remember(key, {});
  return {};
}

}  // namespace

std::shared_ptr<const code::Code> assemble_module(std::string_view recipe,
                                                  const std::function<ptx::Module()>& write,
                                                  Architecture gpu, Summarised summarised) {
  const auto source = std::make_shared<const Source>(Source{.name = "fused kernels"});
  Fields fields = remembered(core::cat("rewritten ", analysis_digest(), ' ', gpu, ' ', recipe),
                             write, *source, gpu);
  if (fields.size() != 2) return nullptr;
  code::Binary binary{std::make_shared<const std::string>(std::move(fields[0])),
                      std::move(fields[1])};
  binary.target = target_for(gpu).name();
  if (summarised == Summarised::yes) binary.summary = analysis::summarise(ptx::read(binary.ptx));
  return make_code(source, gpu, std::move(binary), {}, std::make_shared<Answers>());
}

code::KernelPointer assemble_kernel(std::string_view recipe,
                                    const std::function<kernel::Function()>& write,
                                    const std::string& name, Architecture gpu) {
  const auto write_module = [&] {
    const kernel::Function function = write();
    kernel::ModuleWriter writer;
    writer.add(function, name);
    return std::move(writer).finish();
  };
  auto code = assemble_module(core::cat(name, ' ', recipe), write_module, gpu, Summarised::no);
  return code ? code::own_kernel(std::move(code), name) : nullptr;
}

}  // namespace holdfast::detail::compile
