#include "jit/image.hpp"

#include "jit/assemble.hpp"
#include "jit/names.hpp"
#include "jit/probe.hpp"
#include "jit/toolkit.hpp"

namespace holdfast::jit {

Image::Image(std::shared_ptr<const Source> source, Target target,
             std::vector<std::string> templates, Where where)
    : source_(std::move(source)), target_(std::move(target)), templates_(std::move(templates)) {
  target_.is_ptx = false;  // a build is filed under its own GPU
  summary_ = &builds_.emplace(target_.number, compile(target_, where)).first->second.summary;
  find_writable_variables();
}

Image::Build Image::compile(const Target& target, Where where) const {
  Output output = run_nvrtc(*source_, {target.name(), templates_});
  if (!output.succeeded) fail_with_log(*source_, output, where);
  const auto code =
      std::make_shared<const std::string>(target.is_ptx ? output.ptx : std::move(output.cubin));
  if (code->empty()) {
    core::fail<CompileError>(where, "with these flags, NVRTC gives no machine code for ",
                             source_->name);
  }
  std::string obstacle;
  if (const std::string flag = flag_lost_in_ptx(*source_); !flag.empty()) {
    obstacle = "it is compiled with " + core::printable(flag);
  }
  if (target.is_ptx) obstacle = "this GPU is newer than NVRTC";
  ptx::Summary summary = ptx::summarise(ptx::read(output.ptx));
  return {
      target, std::move(summary), std::move(output.ptx), obstacle, {{ptx::Prologue::none, code}}};
}

Image::Build& Image::build_for(Architecture gpu) const {
  if (const auto known = builds_.find(gpu); known != builds_.end()) return known->second;
  const Target target = target_for(gpu, target_.suffix, toolkit().architectures);
  return builds_.emplace(gpu, compile(target, source_->where)).first->second;
}

Output Image::probe(std::vector<std::string> expressions) const {
  return run_nvrtc(*source_, {target_.name(), std::move(expressions), true});
}

void Image::find_writable_variables() {
  // PTX does not say what is const, so ask. What cannot be named, such as a function's static
  // variable, counts as writable.
  std::vector<std::string> names;
  std::vector<std::string> probes;
  for (const std::string& symbol : summary_->used_variables) {
    if (symbol.starts_with("_ZZ")) {
      writable_variables_.push_back(source_name(symbol));
    } else {
      names.push_back(source_name(symbol));
      probes.push_back(variable_probe(names.back()));
    }
  }
  if (names.empty()) return;
  const Output output = probe(probes);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto variable = probed_variable(output.succeeded ? output.lowered_names[i] : "");
    if (!variable || !variable->constant) writable_variables_.push_back(names[i]);
  }
}

const ptx::KernelSummary* Image::summary(const std::string& symbol, Architecture gpu) const {
  const std::lock_guard lock(mutex_);
  const auto& kernels = build_for(gpu).summary.kernels;
  const auto kernel = kernels.find(symbol);
  return kernel == kernels.end() ? nullptr : &kernel->second;
}

Cubin Image::variant(Build& build, ptx::Prologue prologue) const {
  if (const auto known = build.cubins.find(prologue); known != build.cubins.end())
    return known->second;
  Output output = assemble(with_prologue(ptx::read(build.ptx), build.summary, prologue), *source_,
                           build.target);
  return build.cubins[prologue] = output.succeeded
                                      ? std::make_shared<const std::string>(std::move(output.cubin))
                                      : nullptr;
}

std::string Image::obstacle(const std::string& symbol, Architecture gpu,
                            ptx::Prologue prologue) const {
  const ptx::KernelSummary* kernel = summary(symbol, gpu);
  if (kernel == nullptr) return "it does not exist for this GPU";
  if (!kernel->obstacle.empty()) return kernel->obstacle;
  const std::lock_guard lock(mutex_);
  Build& build = build_for(gpu);
  if (!build.obstacle.empty()) return build.obstacle;
  return variant(build, prologue) ? "" : "NVRTC does not assemble its rewritten module";
}

Cubin Image::cubin(Architecture gpu, ptx::Prologue prologue) const {
  const std::lock_guard lock(mutex_);
  return variant(build_for(gpu), prologue);
}

}  // namespace holdfast::jit
