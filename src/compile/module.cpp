#include "compile/module.hpp"

#include <algorithm>
#include <utility>

#include "compile/code.hpp"
#include "compile/names.hpp"
#include "compile/probe.hpp"
#include "core/warning.hpp"

namespace holdfast::detail::compile {
namespace {

using code::Code;
using code::Kernel;

constexpr std::size_t probes_per_kernel = 3;

void add_kernel_probes(std::vector<std::string>& expressions, const std::string& name) {
  expressions.push_back(name);
  expressions.push_back(parameters_probe(name));
  expressions.push_back(core::cat("&holdfast_tag<decltype(&", name, ")>"));
}

bool uses_function_pointers(const Code& code) {
  return std::ranges::any_of(code.summary().kernels,
                             [](const auto& one) { return one.second.uses_function_pointers; });
}

/// From the answers to a kernel's probes. Nothing for a kernel with a reference parameter.
std::optional<Kernel> read_kernel(std::string name, const std::shared_ptr<const Code>& code,
                                  std::span<const std::string> lowered) {
  auto parameters = probed_parameters(lowered[1]);
  if (!parameters) return std::nullopt;
  Kernel kernel{.name = std::move(name),
                .parameters = std::move(*parameters),
                .spellings = probed_spellings(lowered[2]),
                .prints = code->summary().kernels.at(lowered[0]).prints,
                .code = code,
                .symbol = lowered[0]};
  if (kernel.spellings.size() != kernel.parameters.size()) {
    kernel.spellings.clear();
    for (const auto& one : kernel.parameters) kernel.spellings.push_back(core::spell(one.type));
  }
  return kernel;
}

/// A name becomes part of the source, so it must be unable to end the expression that it is in.
std::string checked_name(std::string_view name, Where where) {
  if (name.empty() || core::printable(name) != name ||
      name.find_first_of(";#\"\\") != std::string_view::npos ||
      name.find("//") != std::string_view::npos || name.find("/*") != std::string_view::npos) {
    core::fail<CompileError>(where, core::in_quotes(name), " is not a C++ name");
  }
  return std::string(name);
}

std::string list_of(const std::vector<std::string>& names) {
  constexpr std::size_t most = 40;
  const std::span shown(names.data(), std::min(names.size(), most));
  return names.empty() ? "none" : core::join(shown, ", ") + (names.size() > most ? ", ..." : "");
}

class SourceFinder {
 public:
  SourceFinder(Source source, std::vector<std::string> templates, Architecture fallback);
  Kernel kernel(const std::string& name, Where where);
  [[nodiscard]] code::Variable variable(const std::string& name, Where where) const;

 private:
  void probe_all_kernels();
  [[nodiscard]] std::shared_ptr<const Code> compile_template(const std::string& name,
                                                             Where where) const;
  Kernel probe_kernel(const std::string& name, Where where);
  [[noreturn]] void fail_missing(const std::string& name, const Output& output, Where where) const;

  SourcePointer source_;
  Target target_;
  std::shared_ptr<const Code> code_;
  bool probed_all_ = false;
  std::map<std::string, Kernel> probed_;
  bool uses_function_pointers_ = false;  // any kernel so far
};

SourceFinder::SourceFinder(Source source, std::vector<std::string> templates, Architecture fallback)
    : source_(std::make_shared<const Source>(std::move(source))),
      target_(source_->architecture.empty() ? target_for(fallback)
                                            : parse_target(source_->architecture, source_->where)) {
  for (const std::string& name : templates) checked_name(name, source_->where);
  code_ = compile_code(source_, target_, std::move(templates), source_->where);
  uses_function_pointers_ = uses_function_pointers(*code_);
}

Kernel SourceFinder::kernel(const std::string& name, Where where) {
  if (!probed_all_) probe_all_kernels();
  const auto known = probed_.find(name);
  Kernel found =
      known != probed_.end() ? known->second : probe_kernel(checked_name(name, where), where);
  found.warnings.insert(found.warnings.end(), source_->warnings.begin(), source_->warnings.end());
  return found;
}

// One question about all kernels costs the same as one about each. If it fails, say for an
// overloaded name, each is asked about when it is wanted.
void SourceFinder::probe_all_kernels() {
  std::vector<std::string> symbols;
  std::vector<std::string> expressions;
  for (const auto& [symbol, summary] : code_->summary().kernels) {
    add_kernel_probes(expressions, source_name(symbols.emplace_back(symbol)));
  }
  const Output output = symbols.empty() ? Output{} : probe(*source_, target_, expressions);
  probed_all_ = true;
  for (std::size_t i = 0; output.succeeded && i < symbols.size(); ++i) {
    const auto lowered = std::span(output.lowered_names).subspan(i * probes_per_kernel);
    const std::string& name = expressions[i * probes_per_kernel];
    if (lowered[0] != symbols[i]) continue;
    if (auto found = read_kernel(name, code_, lowered)) probed_.emplace(name, std::move(*found));
  }
}

std::shared_ptr<const Code> SourceFinder::compile_template(const std::string& name,
                                                           Where where) const {
  auto code = compile_code(source_, target_, std::vector{name}, where);
  if (!code->writable_variables().empty()) {
    core::fail<CompileError>(
        where, "kernel ", name, " would get its own copy of the module's variables (",
        list_of(code->writable_variables()), "); list it in the option .instantiate");
  }
  return code;
}

Kernel SourceFinder::probe_kernel(const std::string& name, Where where) {
  std::vector<std::string> expressions;
  add_kernel_probes(expressions, name);
  const Output output = probe(*source_, target_, expressions);
  if (!output.succeeded) fail_missing(name, output, where);

  const std::string& symbol = output.lowered_names[0];
  const auto code =
      code_->summary().kernels.contains(symbol) ? code_ : compile_template(name, where);
  if (!code->summary().kernels.contains(symbol)) fail_missing(name, output, where);
  std::optional<Kernel> found = read_kernel(name, code, output.lowered_names);
  if (!found) {
    core::fail<CompileError>(where, "kernel ", name,
                             " has a reference parameter, which would refer to host memory; take "
                             "a pointer or a value");
  }
  if (code != code_ && code->summary().kernels.at(symbol).uses_function_pointers &&
      std::exchange(uses_function_pointers_, true)) {
    found->warnings.push_back(core::warn(
        where,
        core::cat("kernel ", name,
                  " gets its own copy of the module's functions, so it cannot share function "
                  "pointers or virtual objects with the other kernels; list it in the "
                  "option .instantiate")));
  }
  return std::move(*found);
}

void SourceFinder::fail_missing(const std::string& name, const Output& output, Where where) const {
  std::vector<std::string> names;
  for (const auto& [symbol, summary] : code_->summary().kernels)
    names.push_back(source_name(symbol));
  std::ranges::sort(names);
  if (std::ranges::count(names, name) > 1) {
    core::fail<CompileError>(where, "kernel ", name, " is overloaded in ", source_->name,
                             "; give each overload a name of its own");
  }
  const bool is_template = name.find('<') != std::string::npos;
  core::fail<CompileError>(
      where, source_->name, " has no kernel ", core::in_quotes(name),
      "; its kernels are: ", list_of(names),
      is_template ? "\n" + output.log : " (name a template with its arguments: \"scale<float>\")");
}

code::Variable SourceFinder::variable(const std::string& name, Where where) const {
  const std::string checked = checked_name(name, where);
  const Output output = probe(*source_, target_, {"&" + checked, variable_probe(checked)});
  const auto probed = probed_variable(output.succeeded ? output.lowered_names[1] : "");
  if (!probed) {
    core::fail<CompileError>(where, source_->name, " has no __device__ or __constant__ variable ",
                             core::in_quotes(name));
  }
  const std::string& symbol = output.lowered_names[0];
  if (!code_->summary().declared_variables.contains(symbol)) {
    core::fail<CompileError>(where, "the compiler has folded ", core::in_quotes(name),
                             " away; declare it extern, or not const");
  }
  return {checked, code_, symbol, probed->element, probed->constant, probed->bytes, source_->where};
}

}  // namespace

std::shared_ptr<code::Module> compile_module(Source source, std::vector<std::string> templates,
                                             Architecture fallback) {
  const auto finder =
      std::make_shared<SourceFinder>(std::move(source), std::move(templates), fallback);
  return std::make_shared<code::Module>(
      code::Module::Finder{std::bind_front(&SourceFinder::kernel, finder),
                           std::bind_front(&SourceFinder::variable, finder)});
}

}  // namespace holdfast::detail::compile
