#include "compile/code.hpp"

#include "compile/assemble.hpp"
#include "compile/names.hpp"
#include "compile/probe.hpp"
#include "compile/toolkit.hpp"

namespace holdfast::detail::compile {
namespace {

code::Binary binary_for(const Source& source, const Target& target,
                        std::vector<std::string> templates, Where where) {
  Output output = run_nvrtc(source, {target.name(), std::move(templates)});
  if (!output.succeeded) fail_with_log(source, output, where);
  code::Binary binary{
      std::make_shared<const std::string>(target.is_ptx ? output.ptx : std::move(output.cubin)),
      std::move(output.ptx)};
  if (binary.cubin->empty())
    core::fail<CompileError>(where, "with these flags, NVRTC gives no machine code for ",
                             source.name);
  if (const std::string flag = flag_lost_in_ptx(source); !flag.empty())
    binary.obstacle = "it is compiled with " + core::printable(flag);
  if (target.is_ptx) binary.obstacle = "this GPU is newer than NVRTC";
  return binary;
}

/// What cannot be named, such as a function's static variable, counts as writable.
std::vector<std::string> writable_among(const std::set<std::string>& symbols, const Source& source,
                                        const Target& target) {
  std::vector<std::string> writable;
  std::vector<std::string> names;
  std::vector<std::string> probes;
  for (const std::string& symbol : symbols) {
    if (symbol.starts_with("_ZZ")) {
      writable.push_back(source_name(symbol));
    } else {
      probes.push_back(variable_probe(names.emplace_back(source_name(symbol))));
    }
  }
  const Output output = names.empty() ? Output{} : probe(source, target, probes);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto variable = probed_variable(output.succeeded ? output.lowered_names[i] : "");
    if (!variable || !variable->constant) writable.push_back(names[i]);
  }
  return writable;
}

}  // namespace

std::shared_ptr<const code::Code> compile_code(const SourcePointer& source, const Target& target,
                                               std::vector<std::string> templates, Where where) {
  const Target first{target.number, target.suffix};  // a binary is filed under its own GPU
  const auto target_on = [first](Architecture gpu) {
    return gpu == first.number ? first : target_for(gpu, first.suffix, toolkit().architectures);
  };
  code::Binary binary = binary_for(*source, first, templates, where);
  code::Supplier supplier{
      .binary =
          [=, templates = std::move(templates)](Architecture gpu) {
            return binary_for(*source, target_on(gpu), templates, source->where);
          },
      .assemble =
          [=](const ptx::Module& module, Architecture gpu) {
            Output output = assemble(module, *source, target_on(gpu));
            return output.succeeded ? std::make_shared<const std::string>(std::move(output.cubin))
                                    : nullptr;
          },
      .writable =
          [=](const std::set<std::string>& symbols) {
            return writable_among(symbols, *source, first);
          }};
  return std::make_shared<const code::Code>(first.number, std::move(binary), std::move(supplier));
}

Output probe(const Source& source, const Target& target, std::vector<std::string> expressions) {
  return run_nvrtc(source,
                   {Target{target.number, target.suffix}.name(), std::move(expressions), true});
}

}  // namespace holdfast::detail::compile
