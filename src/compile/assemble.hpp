#pragma once

#include "compile/toolchain/compiler.hpp"
#include "compile/toolchain/target.hpp"
#include "ptx/syntax.hpp"

namespace holdfast::detail::compile {

/// How a module's PTX becomes machine code.
struct AssemblerFlags {
  std::vector<std::string> given{};  // to `assemble`
  /// Why a rewritten kernel could not be assembled alike, such as "it is compiled with -G"; or
  /// empty.
  std::string obstacle{};
};
/// For what NVRTC makes of `source`.
AssemblerFlags assembler_flags(const Source& source);
/// For the assembler's own options, as nvcc gives them or a fatbin keeps them.
AssemblerFlags assembler_flags(std::string_view options);

/// Whether `text` came from the very compiler that `assemble` uses.
bool is_from_our_compiler(std::string_view text, const Target& target);

/// Makes a cubin of PTX. Of `source`, only the name and place count.
Output assemble(const ptx::Module& module, const Source& source, const Target& target,
                std::vector<std::string> flags);

}  // namespace holdfast::detail::compile
