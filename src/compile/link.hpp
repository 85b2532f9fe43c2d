// Linking relocatable code, and the device runtime, with nvJitLink.
#pragma once

#include "code/module.hpp"
#include "compile/toolchain/target.hpp"

namespace holdfast::detail::compile {

/// Gives relocatable code what it needs from the device runtime. If it needs more, gives it a
/// refusal that names that.
void link_alone(code::Binary& binary, const std::string& name, const Target& target, Where where);

/// Whether nvJitLink takes its PTX, which it reads by the rules of the version that it states.
bool assembles_as_written(const code::Binary& binary, const Target& target, Where where);

/// The same names, in one code. Throws `CompileError`.
std::vector<code::Unit> link_units(std::vector<code::Unit> units, Architecture gpu, Where where);

}  // namespace holdfast::detail::compile
