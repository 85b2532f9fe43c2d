// From a source to code, with NVRTC.
#pragma once

#include "code/code.hpp"
#include "compile/nvrtc.hpp"
#include "compile/target.hpp"

namespace holdfast::detail::compile {

using SourcePointer = std::shared_ptr<const Source>;

/// Compiles `source` with these template kernels: for `target` now, and for other GPUs when asked.
/// Throws `CompileError`.
std::shared_ptr<const code::Code> compile_code(const SourcePointer& source, const Target& target,
                                               std::vector<std::string> templates, Where where);

/// Asks the compiler for lowered names, without generating code.
Output probe(const Source& source, const Target& target, std::vector<std::string> expressions);

}  // namespace holdfast::detail::compile
