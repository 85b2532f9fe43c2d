#include "compile/foreign/compiled_in.hpp"

#include <algorithm>

#include "code/cubin.hpp"
#include "code/program.hpp"
#include "compile/code.hpp"
#include "compile/load.hpp"
#include "compile/names.hpp"
#include "core/immortal.hpp"
#include "ptx/merge.hpp"

namespace holdfast::detail::compile {
namespace {

/// A fatbin of the process, and what the driver would take from it.
struct Candidate {
  code::CompiledIn found;
  code::FatbinEntry entry;
  /// One for each file; empty unless there is some.
  std::vector<code::FatbinEntry> ptx;
};

std::optional<Candidate> candidate_in(code::CompiledIn found, Architecture gpu) {
  const auto entries = code::read_fatbin(found.fatbin).value_or(std::vector<code::FatbinEntry>());
  const code::FatbinEntry* const entry = best_entry(entries, gpu);
  if (entry == nullptr) return std::nullopt;
  Candidate candidate{std::move(found), *entry, {}};
  if (const code::FatbinEntry* own = entry->is_ptx ? entry : ptx_like(*entry, entries))
    candidate.ptx.push_back(*own);
  for (const std::string_view part : candidate.found.parts) {
    const auto inner = code::read_fatbin(part).value_or(std::vector<code::FatbinEntry>());
    if (const code::FatbinEntry* own = ptx_like(*entry, inner)) candidate.ptx.push_back(*own);
  }
  return candidate;
}

/// Nothing if the files were compiled in different ways.
std::string ptx_of(const Candidate& candidate) {
  std::vector<std::string> texts;
  for (const code::FatbinEntry& entry : candidate.ptx) {
    const code::FatbinEntry& first = candidate.ptx[0];
    if (std::tie(entry.architecture, entry.suffix, entry.options) !=
        std::tie(first.architecture, first.suffix, first.options))
      return {};
    texts.emplace_back(unpack(entry).bytes.c_str());
  }
  return texts.size() == 1 ? std::move(texts[0]) : ptx::merged(texts);
}

std::set<std::string> kernels_in(const std::string& bytes, bool is_ptx) {
  std::set<std::string> symbols;
  if (is_ptx) {
    const ptx::Module module = ptx::read(std::string_view(bytes).substr(0, bytes.find('\0')));
    for (const ptx::Function* kernel : ptx::kernels_of(module)) symbols.insert(kernel->name);
  } else if (const auto cubin = code::read_elf(bytes)) {
    for (const auto& [symbol, kernel] : summarise(*cubin).kernels) symbols.insert(symbol);
  }
  return symbols;
}

/// The host's symbol for a static kernel is not quite the device's.
std::string as_declared(const std::string& symbol) {
  return core::cat(
      source_name(symbol), '(',
      core::join(mangled_parameters(symbol).value_or(std::vector<std::string>()), ","));
}

std::shared_ptr<const code::Code> code_of(code::Binary binary, const LoadedModule& module,
                                          Architecture gpu) {
  // It runs only where it is loaded.
  const auto for_other_gpu = [](Architecture) { return code::Binary{}; };
  return make_code(std::make_shared<const Source>(Source{.name = "a loaded module"}), gpu,
                   std::move(binary), for_other_gpu, std::make_shared<Answers>(), {},
                   module.address_of);
}

/// All that has been read of the process's fatbins.
class Program {
 public:
  /// The symbol is the device's, if it was not known.
  struct Found {
    std::shared_ptr<const code::Code> code{};
    std::string symbol{};
    Owner owner{};
    std::string doubt{};
  };

  Found find(const std::string& symbol, const LoadedModule& module, Architecture gpu) {
    const code::LoadedObjects objects = code::loaded_objects();
    const std::lock_guard lock(mutex_);
    if (std::exchange(unloaded_, objects.unloaded) != objects.unloaded) objects_.clear();
    const std::string image = module.image ? module.image() : "";
    for (const code::LoadedObject& object : objects.all) {
      if (image.empty() || (module.stub != nullptr && !object.has(module.stub))) continue;
      for (Fatbin& fatbin : fatbins_of(object, gpu)) {
        if (is_image_of(image, fatbin.candidate.entry))
          return {code_of(fatbin, {}, module, gpu), symbol, object.owner};
      }
    }
    for (const code::LoadedObject& object : objects.all) {
      if (object.has(module.stub)) return find_by_name(object, symbol, image, module, gpu);
    }
    return {};
  }

 private:
  struct Fatbin {
    Candidate candidate;
    std::optional<std::set<std::string>> kernels{};
    std::multimap<std::string, std::string> declared{};  // those, by `as_declared`
    std::map<std::pair<const void*, const void*>, std::shared_ptr<const code::Code>> loadings{};
  };

  std::vector<Fatbin>& fatbins_of(const code::LoadedObject& object, Architecture gpu) {
    const auto [known, is_new] = objects_.try_emplace({object.path, gpu});
    for (code::CompiledIn& found : is_new ? object.fatbins() : std::vector<code::CompiledIn>()) {
      if (auto candidate = candidate_in(std::move(found), gpu))
        known->second.push_back({std::move(*candidate)});
    }
    return known->second;
  }

  /// Either may be padded.
  static bool is_image_of(std::string_view image, const code::FatbinEntry& entry) {
    constexpr std::size_t most_padding = 16;
    if (std::max(image.size(), entry.size) - std::min(image.size(), entry.size) > most_padding)
      return false;
    const auto trimmed = [](std::string_view bytes) {
      return bytes.substr(0, bytes.find_last_not_of('\0') + 1);
    };
    return trimmed(unpack(entry).bytes) == trimmed(image);
  }

  /// A stub is registered from a fatbin of its own object, so a name that only one has is proof.
  /// Of several, it is one with just the kernels of `image`, which the driver has made from PTX.
  Found find_by_name(const code::LoadedObject& object, const std::string& symbol,
                     const std::string& image, const LoadedModule& module, Architecture gpu) {
    const std::string name = as_declared(symbol.empty() ? code::symbol_at(module.stub) : symbol);
    const std::set<std::string> loaded = kernels_in(image, false);
    std::vector<std::pair<Fatbin*, std::string>> homes;
    for (Fatbin& fatbin : fatbins_of(object, gpu)) {
      const code::FatbinEntry& entry = fatbin.candidate.entry;
      if (!fatbin.kernels) {
        for (const std::string& one :
             fatbin.kernels.emplace(kernels_in(unpack(entry).bytes, entry.is_ptx)))
          fatbin.declared.emplace(as_declared(one), one);
      }
      if (loaded.contains(symbol) && loaded != fatbin.kernels) continue;
      for (auto [one, end] = fatbin.declared.equal_range(name); one != end; ++one) {
        if (symbol.empty() || one->second == symbol) homes.emplace_back(&fatbin, one->second);
      }
    }
    if (homes.size() != 1)
      return {.doubt = homes.empty() ? "" : "several files have a kernel of that name"};
    return {code_of(*homes[0].first, loaded.contains(symbol) ? image : "", module, gpu),
            homes[0].second, object.owner};
  }

  /// `image` is the cubin that runs, or empty if that is not known.
  static std::shared_ptr<const code::Code> code_of(Fatbin& fatbin, std::string image,
                                                   const LoadedModule& module,
                                                   Architecture gpu) try {
    const auto [known, is_new] = fatbin.loadings.try_emplace(module.library_and_context);
    const auto& [found, entry, ptx] = fatbin.candidate;
    if (!is_new || ptx.empty()) return known->second;
    const Source source{.name = "a compiled-in fatbin"};
    if (entry.is_ptx && !module.assemble) {  // nothing will run
      return known->second = compile::code_of(
                 binary_from_ptx(ptx_of(fatbin.candidate), entry.options, source, gpu), module,
                 gpu);
    }
    if (!entry.is_ptx) image = unpack(entry).bytes;
    if (image.empty()) image = module.assemble(found.fatbin);
    return known->second = compile::code_of(
               binary_from_both(std::move(image), entry.suffix, ptx_of(fatbin.candidate),
                                ptx[0].options, source, gpu),
               module, gpu);
  } catch (const CompileError&) {
    return nullptr;  // the driver may well run what we cannot read
  }

  std::mutex mutex_;
  unsigned long long unloaded_ = 0;
  std::map<std::pair<std::string, Architecture>, std::vector<Fatbin>> objects_;
};

}  // namespace

void place_if_there(code::Kernel& kernel, std::shared_ptr<const code::Code> code) {
  if (!code || !code->summary().kernels.contains(kernel.symbol)) return;
  const analysis::KernelSummary& summary = code->summary().kernels.at(kernel.symbol);
  const auto size_of = [](const Parameter& parameter) { return parameter.type.size; };
  if (summary.rules.grid_counts_clusters ||
      !std::ranges::equal(summary.parameters, kernel.parameters, {},
                          &analysis::ParameterSummary::bytes, size_of))
    return;
  kernel.place_in(std::move(code));
  kernel.rules = {};  // it is launched as its owner would
}

void find_compiled_in(code::Kernel& kernel, const LoadedModule& module, Architecture gpu) {
  if (core::setting("CUDA_FORCE_PTX_JIT") == "1") return;
  auto [code, symbol, owner, doubt] = core::immortal<Program>().find(kernel.symbol, module, gpu);
  if (!doubt.empty())
    kernel.notes.push_back(core::cat("the PTX of ", kernel.name, " was not found: ", doubt));
  if (!symbol.empty()) kernel.symbol = std::move(symbol);
  if (owner)
    kernel.owner = std::make_shared<const std::array<Owner, 2>>(std::array{kernel.owner, owner});
  place_if_there(kernel, std::move(code));
}

std::shared_ptr<const code::Code> code_from_both(std::string cubin, std::string ptx,
                                                 const LoadedModule& module, Architecture gpu) try {
  const std::string suffix =
      ptx.find(core::cat(".target sm_", gpu, 'a')) != std::string::npos ? "a" : "";
  return code_of(binary_from_both(std::move(cubin), suffix, std::move(ptx), "",
                                  {.name = "a framework's module"}, gpu),
                 module, gpu);
} catch (const CompileError&) {
  return nullptr;
}

}  // namespace holdfast::detail::compile
