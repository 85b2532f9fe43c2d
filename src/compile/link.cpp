#include "compile/link.hpp"

#include <gsl/narrow>
#include <gsl/util>

#include <algorithm>

#include "code/cubin.hpp"
#include "compile/names.hpp"
#include "compile/toolchain/cache.hpp"
#include "compile/toolchain/toolkit.hpp"
#include "core/error.hpp"
#include "core/shared_library.hpp"

namespace holdfast::detail::compile {
namespace {

struct LinkInput {
  std::string name;
  const code::Binary* binary;
};

bool is_of_device_runtime(std::string_view symbol) {
  return symbol.starts_with("cuda") || symbol.starts_with("__cuda");
}

std::string with_parameters(const std::string& symbol) {
  const auto parameters = mangled_parameters(symbol);
  return source_name(symbol) +
         (parameters ? core::cat('(', core::join(*parameters, ", ", const_first), ')') : "");
}

std::string beside_nvrtc(const std::string& name) {
  for (const std::filesystem::path& folder : toolkit().library_dirs) {
    if (std::error_code ignored; exists(folder / name, ignored)) return folder / name;
  }
  return name;
}

/// Throws unless each symbol is defined once, or may be in the device runtime. nvJitLink only
/// prints a complaint about a second definition or another size, and goes on.
void check_symbols(std::span<const LinkInput> inputs, Where where) {
  std::set<std::string> defined;
  std::map<std::string, std::string> homes;
  for (const auto& [name, binary] : inputs) {
    for (const auto& [symbol, is_weak] : binary->summary.exported) {
      defined.insert(symbol);
      if (is_weak || homes.emplace(symbol, name).second) continue;
      core::fail<CompileError>(where, "cannot link: ", core::in_quotes(source_name(symbol)),
                               " is defined in both ", homes[symbol], " and ", name);
    }
  }
  for (const auto& [name, binary] : inputs) {
    for (const std::string& symbol : binary->summary.undefined) {
      for (const LinkInput& other : inputs) {
        const auto& own = binary->summary.sizes;
        const analysis::Summary& theirs = other.binary->summary;
        if (!theirs.exported.contains(symbol) || !own.contains(symbol) ||
            !theirs.sizes.contains(symbol) || own.at(symbol) == theirs.sizes.at(symbol))
          continue;
        core::fail<CompileError>(where, "cannot link: ", name, " and ", other.name, " disagree on ",
                                 core::in_quotes(source_name(symbol)), "; in bytes, they have ",
                                 own.at(symbol), " and ", theirs.sizes.at(symbol));
      }
      if (defined.contains(symbol) || is_of_device_runtime(symbol)) continue;
      core::fail<CompileError>(
          where, name, " uses ", core::in_quotes(with_parameters(symbol)), ", which ",
          inputs.size() == 1 ? "it does not define; link it with the module that does"
                             : "none of the linked modules defines");
    }
  }
}

std::string linker_file() { return beside_nvrtc(core::cat("libnvJitLink.so.", toolkit().major)); }

/// nvJitLink assembles all PTX alike.
std::vector<std::string> linker_flags(std::span<const LinkInput> inputs, const Target& target,
                                      Where where) {
  const LinkInput* first = nullptr;
  for (const LinkInput& input : inputs) {
    if (input.binary->object) continue;
    if (first == nullptr) first = &input;
    if (first->binary->assembler_flags != input.binary->assembler_flags)
      core::fail<CompileError>(
          where, "cannot link the PTX of ", first->name, " and ", input.name,
          ": their options for the assembler differ; give them the same, or machine code for ",
          target.name());
  }
  std::vector flags{"-arch=" + target.name()};
  if (first != nullptr)
    std::ranges::copy(first->binary->assembler_flags, std::back_inserter(flags));
  return flags;
}

std::string run_linker(std::span<const LinkInput> inputs, const Target& target,
                       const std::string& runtime, Where where) {
  const std::string file = linker_file();
  const core::SharedLibrary library(file);
  if (!library) core::fail<CompileError>(where, "linking needs ", file, ", which is not installed");
  // The Toolkit's header may be absent too. These are its numbers for the kinds of input.
  constexpr int cubin_input = 1, ptx_input = 2, library_input = 6;
  const auto call = [&]<class... A>(const char* function, A... arguments) {
    auto* const found = library.find<int(A...)>(function);
    return found != nullptr && found(arguments...) == 0;
  };
  void* linker = nullptr;
  const auto fetch = [&](const char* get_size, const char* get) {
    std::size_t size = 0;
    std::string bytes(linker != nullptr && call(get_size, linker, &size) ? size : 0, '\0');
    return !bytes.empty() && call(get, linker, bytes.data()) ? bytes : "";
  };

  const std::vector<std::string> flags = linker_flags(inputs, target, where);
  std::vector<const char*> options(flags.size());
  std::ranges::transform(flags, options.begin(), &std::string::c_str);
  bool succeeded =
      call("nvJitLinkCreate", &linker, gsl::narrow<unsigned>(options.size()), options.data());
  const auto destroy = gsl::finally([&] { call("nvJitLinkDestroy", &linker); });
  for (const auto& [name, binary] : inputs) {
    const std::string& bytes = binary->object ? *binary->object : binary->ptx;
    succeeded =
        succeeded && call("nvJitLinkAddData", linker, binary->object ? cubin_input : ptx_input,
                          bytes.c_str(), bytes.size(), name.c_str());
  }
  if (!runtime.empty())
    succeeded = succeeded && call("nvJitLinkAddFile", linker, library_input, runtime.c_str());
  if (succeeded && call("nvJitLinkComplete", linker))
    return fetch("nvJitLinkGetLinkedCubinSize", "nvJitLinkGetLinkedCubin");
  core::fail<CompileError>(where, "cannot link ",
                           core::join(inputs, ", ", [](const LinkInput& one) { return one.name; }),
                           runtime.empty() ? "" : " with " + runtime, " for ", target.name(), ":\n",
                           fetch("nvJitLinkGetErrorLogSize", "nvJitLinkGetErrorLog").c_str());
}

code::Cubin link(std::span<const LinkInput> inputs, const Target& target, Where where) {
  check_symbols(inputs, where);
  std::string key = core::cat("link ", core::join(linker_flags(inputs, target, where), " "),
                              stamp(linker_file()), stamp(beside_nvrtc("libcudadevrt.a")));
  std::string runtime;
  for (const auto& [name, binary] : inputs) {
    extend_key(key, binary->object ? *binary->object : binary->ptx);
    if (std::ranges::any_of(binary->summary.undefined, is_of_device_runtime))
      runtime = beside_nvrtc("libcudadevrt.a");
  }
  std::optional<Fields> fields = load_cached(key);
  if (!fields || fields->size() != 1) {
    fields = {run_linker(inputs, target, runtime, where)};
    store_cached(key, *fields);
  }
  return std::make_shared<const std::string>(std::move(fields->front()));
}

code::Binary linked_binary(const std::vector<code::Unit>& units, Architecture gpu, Where where) {
  std::vector<LinkInput> inputs;
  Target target{gpu};
  Architecture newest_object = 0;
  for (const code::Unit& unit : units) {
    const code::Binary& binary = unit.code->binary(gpu);
    if (!binary.object && !binary.is_linkable) {
      if (binary.refusal) std::rethrow_exception(binary.refusal);
      core::fail<CompileError>(where, "cannot link ", unit.name,
                               ": it is not relocatable; compile it with -rdc=true");
    }
    if (binary.target.ends_with('a')) target.suffix.assign(1, 'a');
    if (binary.object)
      newest_object = std::max(
          newest_object, architecture_of(code::read_elf(*binary.object).value_or(code::Elf{})));
    inputs.push_back({unit.name, &binary});
  }
  // From sm_100 on, nvJitLink takes machine code only for the very GPU that it links for. The
  // result runs on the rest of the family.
  if (newest_object >= 100) target.number = newest_object;
  code::Binary binary{.cubin = link(inputs, target, where), .obstacle = "it is linked"};
  binary.summary = summarise(code::read_elf(*binary.cubin).value_or(code::Elf{}));
  return binary;
}

}  // namespace

bool assembles_as_written(const code::Binary& binary, const Target& target, Where where) try {
  return !link(std::array{LinkInput{"PTX", &binary}}, target, where)->empty();
} catch (const CompileError&) {
  return false;
}

void link_alone(code::Binary& binary, const std::string& name, const Target& target, Where where) {
  if (binary.obstacle.empty()) binary.obstacle = "it is relocatable";
  try {
    binary.cubin = link(std::array{LinkInput{name, &binary}}, target, where);
  } catch (const CompileError&) {
    // The driver can run whole code as it is, though it then does not find its variables.
    if (!binary.summary.undefined.empty()) binary.refusal = std::current_exception();
  }
}

std::vector<code::Unit> link_units(std::vector<code::Unit> units, Architecture gpu, Where where) {
  if (units.empty()) core::fail<CompileError>(where, "there is nothing to link");
  const auto binary = [units, where](Architecture one) { return linked_binary(units, one, where); };
  const auto none_is_const = [](const auto& symbols) { return std::vector<bool>(symbols.size()); };
  const auto whole = std::make_shared<const code::Code>(gpu, binary(gpu),
                                                        code::Supplier{binary, {}, none_is_const});
  for (code::Unit& unit : units) {
    unit.kernels = [whole, part = unit](const std::string& name, Where call) {
      std::vector<code::Kernel> found = part.kernels(name, call);
      for (code::Kernel& kernel : found) {
        if (kernel.code != part.code || !whole->summary().kernels.contains(kernel.symbol))
          core::fail<CompileError>(call, "kernel ", name,
                                   " was not linked; list a template in the option .instantiate");
        kernel.place_in(whole);
      }
      return found;
    };
    unit.variable = [whole, find = unit.variable](const std::string& name, Where call) {
      std::optional<code::Variable> found = find(name, call);
      if (!found) return found;
      if (!whole->summary().variables.contains(found->symbol))
        core::fail<CompileError>(call, "the linker has dropped ", core::in_quotes(name),
                                 ", which no kernel uses");
      found->code = whole;
      found->number = whole->number_of(found->symbol);
      return found;
    };
    unit.code = whole;
  }
  return units;
}

}  // namespace holdfast::detail::compile
