#pragma once

#include "compile/compiler.hpp"
#include "compile/target.hpp"
#include "ptx/syntax.hpp"

namespace holdfast::detail::compile {

/// A flag of `source` whose effect on machine code `assemble` would lose, such as `-G`; or empty.
std::string flag_lost_in_ptx(const Source& source);

/// Whether `text` came from the very compiler that `assemble` uses.
bool is_from_our_compiler(std::string_view text, const Target& target);

/// Makes a cubin of PTX that came from `source`, just as compiling `source` would.
Output assemble(const ptx::Module& module, const Source& source, const Target& target);

}  // namespace holdfast::detail::compile
