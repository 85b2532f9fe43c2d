#include "compile/code.hpp"

#include <algorithm>
#include <ranges>

#include "code/bytes.hpp"
#include "code/elf.hpp"
#include "compile/assemble.hpp"
#include "compile/embedded.hpp"
#include "compile/link.hpp"
#include "compile/toolchain/carried.hpp"
#include "compile/toolchain/toolkit.hpp"
#include "core/error.hpp"

namespace holdfast::detail::compile {
namespace {

code::Cubin shared(std::string bytes) {
  return std::make_shared<const std::string>(std::move(bytes));
}

Output output_for(const Source& source, const Target& target, std::vector<std::string> templates,
                  Where where) {
  Output output = run_compiler(source, {target.name(), std::move(templates)});
  if (!output.succeeded) fail_with_log(source, output, where);
  if ((target.is_ptx ? output.ptx : output.cubin).empty())
    core::fail<CompileError>(where, "with these flags, the compiler gives no machine code for ",
                             source.name);
  return output;
}

/// Kernels are ordered by the code for the architecture that was named, but run as compiled for the
/// GPU.
bool may_differ_on_gpu(const Source& source) {
  const auto tests_gpu = [](const std::string& text) {
    return text.find("__CUDA_ARCH") != std::string::npos;
  };
  return !source.architecture.empty() &&
         (tests_gpu(source.text) ||
          std::ranges::any_of(source.headers | std::views::values, tests_gpu));
}

}  // namespace

std::shared_ptr<Answers> answers_about(const SourcePointer& source, const Target& target) {
  return std::make_shared<Answers>(
      [source, name = Target{target.number, target.suffix}.name()](Answers::Questions questions) {
        return run_compiler(*source, {name, std::move(questions), true});
      });
}

code::Binary binary_from(Output output, const Source& source, const Target& target) {
  const ptx::Module module = ptx::read(output.ptx);
  code::Binary binary{shared(target.is_ptx ? output.ptx : std::move(output.cubin)),
                      std::move(output.ptx), analysis::summarise(module)};
  binary.target = target.name();
  AssemblerFlags flags = source.compiler == Compiler::nvcc
                             ? assembler_flags(output.assembler_options)
                             : assembler_flags(source);
  binary.assembler_flags = std::move(flags.given);
  binary.obstacle = std::move(flags.obstacle);
  if (target.is_ptx) {
    binary.obstacle = "this GPU is newer than NVRTC";
  } else if (code::field_at<Elf64_Ehdr>(*binary.cubin, 0).e_type == ET_REL) {
    binary.object = binary.cubin;
    link_alone(binary, source.name, target, source.where);
  } else if (source.compiler == Compiler::nvcc && binary.obstacle.empty() &&
             !is_from_our_compiler(binary.ptx, target)) {
    // Two assemblers may round differently, so the one that takes rewritten kernels takes the plain
    // ones too.
    Output again = assemble(module, source, target, binary.assembler_flags);
    if (again.succeeded) binary.cubin = shared(std::move(again.cubin));
    if (!again.succeeded) binary.obstacle = "its nvcc is newer than NVRTC";
  }
  return binary;
}

code::Supplier supplier_for(const SourcePointer& source) {
  const auto assemble_for = [=](const ptx::Module& module, const code::Binary& original) {
    Output output = assemble(module, *source, parse_target(original.target, source->where),
                             original.assembler_flags);
    return output.succeeded ? shared(std::move(output.cubin)) : nullptr;
  };
  // A warm start then need not read and rewrite the PTX just to find the result in the cache.
  const auto remembered = [](const std::string& variant, const std::function<code::Cubin()>& make) {
    std::string key = core::cat("variant ", analysis_digest());

    extend_key(key, variant);
    if (auto fields = recall(key); fields && fields->size() == 1)
      return shared(std::move(fields->front()));
    code::Cubin cubin = make();
    if (cubin) remember(key, {*cubin});
    return cubin;
  };
  return {.binary = {}, .assemble = assemble_for, .are_const = {}, .remembered = remembered};
}

std::shared_ptr<const code::Code> make_code(
    const SourcePointer& source, Architecture gpu, code::Binary made,
    std::function<code::Binary(Architecture)> binary, const std::shared_ptr<Answers>& answers,
    std::function<std::string(Architecture)> ptx_with_lines,
    std::function<std::byte*(const std::string&)> address_of) {
  code::Supplier supplier = supplier_for(source);
  supplier.binary = std::move(binary);
  supplier.are_const = [=](const auto& symbols) { return are_const(*answers, symbols); };
  supplier.ptx_with_lines = std::move(ptx_with_lines);
  supplier.address_of = std::move(address_of);
  return std::make_shared<const code::Code>(gpu, std::move(made), std::move(supplier));
}

Compiled compile_code(const SourcePointer& source, const Target& target,
                      std::vector<std::string> templates, Where where,
                      const std::shared_ptr<Answers>& answers) {
  const Target first{target.number, target.suffix};  // a binary is filed under its own GPU
  Output output = output_for(*source, first, templates, where);
  std::string log = std::exchange(output.log, {});
  code::Binary binary = binary_from(std::move(output), *source, first);
  if (may_differ_on_gpu(*source)) {
    for (auto& [symbol, variable] : binary.summary.variables)
      variable.may_be_written = variable.may_escape = true;
  }
  const auto with_lines = [=](Architecture gpu) {
    if (std::ranges::any_of(std::array{"lineinfo", "generate-line-info", "G", "device-debug"},
                            [&](const char* flag) { return has_flag(*source, flag); }))
      return std::string();
    Source marked = *source;
    marked.flags.emplace_back("-lineinfo");
    const Target own =
        gpu == first.number ? first : target_for(gpu, first.suffix, toolkit().architectures);
    return run_compiler(marked, {own.name(), templates}).ptx;
  };
  const auto for_other_gpu = [=, templates = std::move(templates)](Architecture gpu) {
    const Target other = target_for(gpu, first.suffix, toolkit().architectures);
    return binary_from(output_for(*source, other, templates, source->where), *source, other);
  };
  return {make_code(source, first.number, std::move(binary), for_other_gpu, answers, with_lines),
          std::move(log)};
}

}  // namespace holdfast::detail::compile
