#pragma once

#include "compile/nvrtc.hpp"
#include "compile/target.hpp"
#include "ptx/syntax.hpp"

namespace holdfast::detail::compile {

/// A flag of `source` whose effect on machine code `assemble` would lose, such as `-G`; or empty.
std::string flag_lost_in_ptx(const Source& source);

/// Makes a cubin of PTX that came from `source`, just as compiling `source` would.
Output assemble(const ptx::Module& module, const Source& source, const Target& target);

}  // namespace holdfast::detail::compile
