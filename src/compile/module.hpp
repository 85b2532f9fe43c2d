#pragma once

#include "code/module.hpp"
#include "compile/source.hpp"

namespace holdfast::detail::compile {

/// Compiles for the source's architecture, or else for `fallback`. The module asks the compiler for
/// each kernel's and variable's type, and compiles a template kernel when it is named.
std::shared_ptr<code::Module> compile_module(Source source, std::vector<std::string> templates,
                                             code::Architecture fallback);

}  // namespace holdfast::detail::compile
