// Finding kernels and variables by name, with as much of their types as can be known.
#pragma once

#include "code/module.hpp"
#include "compile/code.hpp"

namespace holdfast::detail::compile {

/// Compiles a template kernel, with a copy of the rest of its source.
using Instantiate =
    std::function<std::shared_ptr<const code::Code>(const std::string& name, Where where)>;

/// Of `source`, only the name, place and notes count. There may be no way to `instantiate`.
code::Unit make_unit(const Source& source, Compiled compiled, std::shared_ptr<Answers> answers,
                     Instantiate instantiate = {});

/// Compiles for the source's architecture, or else for `fallback`.
code::Unit compile_unit(Source source, std::vector<std::string> templates,
                        code::Architecture fallback);

/// Looks up all of a unit's own kernels and variables, so that `answers` has their types.
void ask_about_all(const code::Unit& unit, Answers& answers, Where where);

}  // namespace holdfast::detail::compile
