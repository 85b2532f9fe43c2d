#include "code/code.hpp"

#include <algorithm>

#include "code/cubin.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"

namespace holdfast::detail::code {

Code::Code(Architecture gpu, Binary&& binary, Supplier supplier)
    : supplier_(std::move(supplier)),
      made_for_(gpu),
      summary_(&builds_.try_emplace(gpu, std::move(binary)).first->second.binary.summary) {
  std::vector<std::string> doubtful;
  for (const auto& [symbol, variable] : summary_->variables) {
    numbers_.emplace(symbol, numbers_.size());
    if (variable.may_be_written && !variable.is_constant_space &&
        summary_->used_variables.contains(symbol))
      doubtful.push_back(symbol);
  }
  const std::vector<bool> are_const = supplier_.are_const(doubtful);
  for (std::size_t i = 0; i < doubtful.size(); ++i) {
    if (!are_const[i]) writable_variables_.insert(doubtful[i]);
  }
  for (const std::string& symbol : summary_->used_variables) {
    if (summary_->variables.at(symbol).may_escape)
      escaped_.push_back({number_of(symbol), writable_variables_.contains(symbol)});
  }
}

Code::Build& Code::build_for(Architecture gpu) const {
  const std::lock_guard lock(mutex_);
  const auto known = builds_.find(gpu);
  return (known != builds_.end() ? known : builds_.try_emplace(gpu, supplier_.binary(gpu)).first)
      ->second;
}

const analysis::KernelSummary* Code::summary(const std::string& symbol, Architecture gpu) const {
  const auto& kernels = binary(gpu).summary.kernels;
  const auto kernel = kernels.find(symbol);
  return kernel == kernels.end() ? nullptr : &kernel->second;
}

std::size_t Code::number_of(const std::string& variable) const { return numbers_.at(variable); }

std::span<const std::byte> Code::memory_of(std::size_t variable) const {
  const std::lock_guard lock(mutex_);
  const auto [known, is_new] = memory_.try_emplace(variable);
  if (!is_new) return known->second;
  const auto& [symbol, summary] =
      *std::next(summary_->variables.begin(), static_cast<std::ptrdiff_t>(variable));
  const std::byte* const address = address_of(symbol);
  return known->second = {address, address != nullptr ? summary.bytes : 0};
}

std::vector<VariableUse> Code::variables_of(const analysis::KernelSummary& kernel) const {
  if (kernel.sees_all_variables) {
    const bool writes = !writable_variables_.empty() || summary_->has_unknown_symbols;
    if (!is_loaded_by_others() && (writes || !summary_->used_variables.empty()))
      return {{VariableUse::all, writes}};
    std::vector<VariableUse> each;
    for (const std::string& symbol : summary_->used_variables)
      each.push_back({number_of(symbol), writes});
    return each;
  }
  std::vector<VariableUse> uses = escaped_;
  for (const auto& [symbol, written] : kernel.variables) {
    const auto escaped = std::ranges::find(uses, number_of(symbol), &VariableUse::number);
    if (escaped != uses.end()) {
      escaped->is_named = true;
    } else {
      uses.push_back({number_of(symbol), written && writable_variables_.contains(symbol), true});
    }
  }
  return uses;
}

bool Code::is_reproduced(const std::string& symbol, Architecture gpu) const {
  const Binary& given = binary(gpu);
  if (!given.has_given_cubin) return true;
  const auto alike = derived(core::cat("reproduced ", gpu), [&] {
    const Cubin ours = assemble(ptx::read(given.ptx), gpu);
    return std::make_shared<const std::set<std::string>>(
        alike_in(*given.cubin, ours ? *ours : std::string_view()));
  });
  return alike->contains(symbol);
}

std::string Code::ptx_with_lines(Architecture gpu) const {
  const std::string marked = supplier_.ptx_with_lines ? supplier_.ptx_with_lines(gpu) : "";
  return marked.empty() ? binary(gpu).ptx : marked;
}

std::string Code::obstacle(const std::string& symbol, Architecture gpu,
                           rewrite::Prologue prologue) const {
  const analysis::KernelSummary* kernel = summary(symbol, gpu);
  if (kernel == nullptr || binary(gpu).refusal) return "it cannot run on this GPU";
  if (!binary(gpu).obstacle.empty()) return binary(gpu).obstacle;
  if (!kernel->obstacle.empty()) return kernel->obstacle;
  if (kernel->depends_on_assembler && !is_reproduced(symbol, gpu))
    return "another assembler made its machine code, and may have rounded in other ways";
  return cubin(gpu, prologue) ? "" : "its rewritten module does not assemble";
}

Cubin Code::cubin(Architecture gpu, rewrite::Prologue prologue) const {
  Build& build = build_for(gpu);
  const Binary& plain = build.binary;
  if (plain.refusal) std::rethrow_exception(plain.refusal);
  if (prologue == rewrite::Prologue::none) return plain.cubin;
  auto& [mutex, cubin, suffix] = build.variants.at(static_cast<std::size_t>(prologue));
  const std::lock_guard lock(mutex);
  if (cubin) return *cubin;
  cubin = supplier_.remembered(core::cat(static_cast<int>(prologue), plain.target,
                                         core::join(plain.assembler_flags, " "), plain.ptx),
                               [&] {
                                 return supplier_.assemble(
                                     with_prologue(ptx::read(plain.ptx), plain.summary, prologue),
                                     plain);
                               });
  return *cubin;
}

std::string Code::symbol_in_cubin(const std::string& symbol, Architecture gpu,
                                  rewrite::Prologue prologue) const {
  Build::Variant& variant = build_for(gpu).variants.at(static_cast<std::size_t>(prologue));
  const std::lock_guard lock(variant.mutex);
  return symbol + variant.suffix;
}

void Code::assemble_batch(std::span<const Code* const> codes, Architecture gpu,
                          rewrite::Prologue prologue) {
  const auto is_more = [](const ptx::Item& item) {
    const auto* directive = std::get_if<ptx::Directive>(&item);
    const auto* function = std::get_if<ptx::Function>(&item);
    return directive != nullptr ? directive->name != ".version" && directive->name != ".target" &&
                                      directive->name != ".address_size"
                                : function == nullptr || !function->is_kernel;
  };
  ptx::Module all;
  std::vector<std::pair<const Code*, std::string>> suffixes;
  for (const Code* code : codes) {
    const Binary& plain = code->binary(gpu);
    ptx::Module own = with_prologue(ptx::read(plain.ptx), plain.summary, prologue);
    if (std::ranges::any_of(own.items, is_more)) continue;
    suffixes.emplace_back(code, core::cat('$', suffixes.size()));
    for (ptx::Item& item : own.items) {
      if (auto* function = std::get_if<ptx::Function>(&item))
        function->name += suffixes.back().second;
      all.items.push_back(std::move(item));
    }
  }
  const Cubin cubin = suffixes.size() > 1 ? codes[0]->assemble(all, gpu) : nullptr;
  if (!cubin) return;
  for (auto& [code, suffix] : suffixes) {
    Build::Variant& variant = code->build_for(gpu).variants.at(static_cast<std::size_t>(prologue));
    const std::lock_guard lock(variant.mutex);
    if (variant.cubin) continue;
    variant.cubin = cubin;
    variant.suffix = std::move(suffix);
  }
}

void Code::assemble_together(std::span<const Code* const> codes, Architecture gpu,
                             rewrite::Prologue prologue) {
  constexpr std::size_t in_a_batch = 24, most_bytes = 16U << 10U;
  if (codes.size() < in_a_batch) return;
  std::vector<std::vector<const Code*>> batches;
  std::map<std::pair<std::string, std::vector<std::string>>, std::size_t>
      open;  // by how to assemble
  for (const Code* code : codes) {
    Build& build = code->build_for(gpu);
    const Binary& plain = build.binary;
    Build::Variant& variant = build.variants.at(static_cast<std::size_t>(prologue));
    const std::lock_guard lock(variant.mutex);
    if (variant.cubin || plain.refusal || !plain.obstacle.empty() || plain.ptx.empty() ||
        plain.ptx.size() > most_bytes)
      continue;
    std::size_t& batch =
        open.try_emplace({plain.target, plain.assembler_flags}, batches.size()).first->second;
    if (batch < batches.size() && batches[batch].size() == in_a_batch) batch = batches.size();
    (batch < batches.size() ? batches[batch] : batches.emplace_back()).push_back(code);
  }
  core::in_parallel(batches.size(),
                    [&](std::size_t i) { assemble_batch(batches[i], gpu, prologue); });
}

}  // namespace holdfast::detail::code
