// PTX goes back through NVRTC, as inline assembly. That gives the very assembler that made the
// plain kernel, working on a whole program. nvJitLink would make relocatable code, which takes more
// registers and drops `setmaxnreg`, and it refuses PTX from a newer NVRTC.
#include "compile/assemble.hpp"

#include <algorithm>
#include <ranges>

#include "compile/toolchain/flags.hpp"

namespace holdfast::detail::compile {
namespace {

bool is_one_of(std::string_view flag, std::initializer_list<std::string_view> names) {
  flag.remove_prefix(std::min(flag.find_first_not_of('-'), flag.size()));
  return std::ranges::any_of(names, [&](std::string_view name) { return flag.starts_with(name); });
}

bool is_value(std::string_view flag) { return !flag.starts_with('-'); }  // of the flag before it

/// Half arithmetic is not marked in PTX, so the assembler has to be told again not to contract it.
bool steers_arithmetic(std::string_view flag) { return is_one_of(flag, {"fmad", "use_fast_math"}); }

bool is_spent_before_ptx(std::string_view flag) {
  return flag == "-w" ||
         is_one_of(flag, {"D", "U", "define-macro", "undefine-macro", "include", "pre-include",
                          "std", "ftz", "prec-", "default-device", "restrict", "diag-",
                          "device-as-default", "disable-warnings", "extra-device-vectorization",
                          "no-cache", "Wno-", "Werror"});
}

/// Line tables change no instruction.
bool asks_for_lines(std::string_view flag) {
  return is_one_of(flag, {"lineinfo", "generate-line-info"});
}

/// Of the assembler's options.
bool changes_no_code(std::string_view option) {
  return option == "-v" || option == "-w" || option == "-O3" || option == "-c" ||
         asks_for_lines(option) ||
         is_one_of(option, {"verbose", "disable-warnings", "warn", "Werror", "compile-only"});
}

/// The assembly closes the kernel that it stands in, and opens another for the compiler to close.
/// NVRTC ignores assembly outside a function.
std::string as_inline_assembly(ptx::Module module) {
  std::erase_if(module.items, [](const ptx::Item& item) {  // the compiler writes these itself
    const auto* directive = std::get_if<ptx::Directive>(&item);
    return directive != nullptr && (directive->name == ".version" || directive->name == ".target" ||
                                    directive->name == ".address_size");
  });
  const std::string text = core::cat("ret; }\n", ptx::print(module), ".entry holdfast_after() {");
  std::string source = "extern \"C\" __global__ void holdfast_before() { asm(\n";
  for (const auto line : std::views::split(text, '\n')) {
    source += core::string_literal({line.begin(), line.end()}) + " \"\\n\"\n";
  }
  return source + "); }\n";
}

}  // namespace

AssemblerFlags assembler_flags(const Source& source) {
  AssemblerFlags flags;
  bool is_kept = false;
  for (const std::string& flag : source.flags) {
    if (!is_value(flag)) is_kept = steers_arithmetic(flag);
    if (is_kept) flags.given.push_back(flag);
    if (!is_kept && !is_value(flag) && !is_spent_before_ptx(flag) && !asks_for_lines(flag) &&
        flags.obstacle.empty())
      flags.obstacle = "it is compiled with " + core::printable(flag);
  }
  return flags;
}

AssemblerFlags assembler_flags(std::string_view options) {
  AssemblerFlags flags;
  for (const std::string& word : words_in(options.substr(0, options.find('\0')))) {
    if (is_value(word) && !flags.given.empty()) {
      flags.given.back() += '=' + word;
    } else if (!changes_no_code(word)) {
      flags.given.push_back("-Xptxas=" + word);
      if (!steers_arithmetic(word) && flags.obstacle.empty())
        flags.obstacle = "it is assembled with " + core::printable(word);
    }
  }
  return flags;
}

bool is_from_our_compiler(std::string_view text, const Target& target) {
  const auto release_in = [](std::string_view ptx) {
    ptx.remove_prefix(std::min(ptx.find("// Cuda compilation tools"), ptx.size()));
    return ptx.substr(0, ptx.find('\n'));
  };
  return release_in(text) ==
         release_in(
             run_compiler({.name = "nothing"}, {Target{target.number, "", true}.name()}).ptx);
}

Output assemble(const ptx::Module& module, const Source& source, const Target& target,
                std::vector<std::string> flags) {
  return run_compiler({.name = source.name,
                       .text = as_inline_assembly(module),
                       .flags = std::move(flags),
                       .where = source.where},
                      {target.name()});
}

}  // namespace holdfast::detail::compile
