#include "jit/module.hpp"

#include <algorithm>
#include <utility>

#include "core/warning.hpp"
#include "jit/names.hpp"
#include "jit/probe.hpp"

namespace holdfast::jit {
namespace {

constexpr std::size_t probes_per_kernel = 3;

void add_kernel_probes(std::vector<std::string>& expressions, const std::string& name) {
  expressions.push_back(name);
  expressions.push_back(parameters_probe(name));
  expressions.push_back(core::cat("&holdfast_tag<decltype(&", name, ")>"));
}

bool uses_function_pointers(const Image& image) {
  return std::ranges::any_of(image.summary().kernels,
                             [](const auto& one) { return one.second.uses_function_pointers; });
}

/// From the answers to a kernel's probes. Nothing for a kernel with a reference parameter.
std::optional<Kernel> read_kernel(std::string name, const std::shared_ptr<const Image>& image,
                                  std::span<const std::string> lowered) {
  auto parameters = probed_parameters(lowered[1]);
  if (!parameters) return std::nullopt;
  Kernel kernel{.name = std::move(name),
                .parameters = std::move(*parameters),
                .spellings = probed_spellings(lowered[2]),
                .prints = image->summary().kernels.at(lowered[0]).prints,
                .warnings = image->source().warnings,
                .image = image,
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

}  // namespace

std::string signature(const Kernel& kernel) {
  return core::cat(kernel.name, '(', core::join(kernel.spellings, ", "), ')');
}

const ptx::KernelSummary* summary_of(const Kernel& kernel, Architecture gpu) {
  return kernel.image ? kernel.image->summary(kernel.symbol, gpu) : nullptr;
}

KernelPointer describe_linked(const detail::LinkedKernel& linked) {
  Kernel kernel{.name = "nvcc_kernel",
                .parameters = {linked.parameters.begin(), linked.parameters.end()},
                .linked = linked};
  for (const auto& parameter : kernel.parameters) {
    kernel.spellings.push_back(core::spell(parameter.type));
  }
  return std::make_shared<const Kernel>(std::move(kernel));
}

KernelPointer own_kernel(std::shared_ptr<const Image> image, std::string name) {
  return std::make_shared<const Kernel>(
      Kernel{.name = name, .image = std::move(image), .symbol = std::move(name)});
}

Module::Module(Source source, std::vector<std::string> templates, Architecture fallback)
    : source_(std::make_shared<const Source>(std::move(source))),
      target_(source_->architecture.empty() ? target_for(fallback)
                                            : parse_target(source_->architecture, source_->where)) {
  for (const std::string& name : templates) checked_name(name, source_->where);
  image_ = std::make_shared<Image>(source_, target_, std::move(templates), source_->where);
  uses_function_pointers_ = uses_function_pointers(*image_);
}

KernelPointer Module::kernel(std::string_view name, Where where) {
  const std::lock_guard lock(mutex_);
  if (!probed_all_) probe_all_kernels();
  if (const auto known = kernels_.find(name); known != kernels_.end()) return known->second;
  KernelPointer found = probe_kernel(checked_name(name, where), where);
  kernels_.emplace(name, found);
  return found;
}

// One question about all kernels costs the same as one about each. If it fails, say for an
// overloaded name, each is asked about when it is wanted.
void Module::probe_all_kernels() {
  std::vector<std::string> symbols;
  std::vector<std::string> expressions;
  for (const auto& [symbol, summary] : image_->summary().kernels) {
    add_kernel_probes(expressions, source_name(symbols.emplace_back(symbol)));
  }
  const Output output = symbols.empty() ? Output{} : image_->probe(expressions);
  probed_all_ = true;
  for (std::size_t i = 0; output.succeeded && i < symbols.size(); ++i) {
    const auto lowered = std::span(output.lowered_names).subspan(i * probes_per_kernel);
    const std::string& name = expressions[i * probes_per_kernel];
    if (lowered[0] != symbols[i]) continue;
    if (auto found = read_kernel(name, image_, lowered))
      kernels_.emplace(name, std::make_shared<const Kernel>(std::move(*found)));
  }
}

std::shared_ptr<const Image> Module::compile_template(const std::string& name, Where where) const {
  auto image = std::make_shared<const Image>(source_, target_, std::vector{name}, where);
  if (!image->writable_variables().empty()) {
    core::fail<CompileError>(
        where, "kernel ", name, " would get its own copy of the module's variables (",
        list_of(image->writable_variables()), "); list it in the option .instantiate");
  }
  return image;
}

KernelPointer Module::probe_kernel(const std::string& name, Where where) {
  std::vector<std::string> expressions;
  add_kernel_probes(expressions, name);
  const Output output = image_->probe(expressions);
  if (!output.succeeded) fail_missing(name, output, where);

  const std::string& symbol = output.lowered_names[0];
  const auto image =
      image_->summary().kernels.contains(symbol) ? image_ : compile_template(name, where);
  if (!image->summary().kernels.contains(symbol)) fail_missing(name, output, where);
  std::optional<Kernel> found = read_kernel(name, image, output.lowered_names);
  if (!found) {
    core::fail<CompileError>(where, "kernel ", name,
                             " has a reference parameter, which would refer to host memory; take "
                             "a pointer or a value");
  }
  if (image != image_ && image->summary().kernels.at(symbol).uses_function_pointers &&
      std::exchange(uses_function_pointers_, true)) {
    found->warnings.push_back(core::warn(
        where,
        core::cat("kernel ", name,
                  " gets its own copy of the module's functions, so it cannot share function "
                  "pointers or virtual objects with the other kernels; list it in the "
                  "option .instantiate")));
  }
  return std::make_shared<const Kernel>(std::move(*found));
}

void Module::fail_missing(const std::string& name, const Output& output, Where where) const {
  std::vector<std::string> names;
  for (const auto& [symbol, summary] : image_->summary().kernels)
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

std::shared_ptr<const Variable> Module::variable(std::string_view name, Where where) {
  const std::string checked = checked_name(name, where);
  const Output output = image_->probe({"&" + checked, variable_probe(checked)});
  const auto probed = probed_variable(output.succeeded ? output.lowered_names[1] : "");
  if (!probed) {
    core::fail<CompileError>(where, source_->name, " has no __device__ or __constant__ variable ",
                             core::in_quotes(name));
  }
  const std::string& symbol = output.lowered_names[0];
  if (!image_->summary().declared_variables.contains(symbol)) {
    core::fail<CompileError>(where, "the compiler has folded ", core::in_quotes(name),
                             " away; declare it extern, or not const");
  }
  const std::lock_guard lock(mutex_);
  auto& known = variables_[symbol];
  if (!known) {
    known = std::make_shared<const Variable>(Variable{checked, image_, symbol, probed->element,
                                                      probed->constant, probed->bytes,
                                                      variables_.size()});
  }
  return known;
}

}  // namespace holdfast::jit
