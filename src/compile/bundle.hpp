// Code that holdfast_add_kernels compiles ahead of time, with all that the compiler said of it.
#pragma once

#include "code/module.hpp"
#include "compile/source.hpp"

namespace holdfast::detail::compile {

struct Bundle {
  std::string bytes{};
  std::string log{};
  std::set<std::string> files{};  // all that it was made from
};

/// Each template in `options` goes with the first source that has it. Throws `CompileError`.
Bundle make_bundle(const std::vector<std::string>& paths,
                   const std::vector<std::string>& architectures, const CompileOptions& options,
                   Where where);

std::vector<code::Unit> read_bundle(std::string_view bytes, code::Architecture gpu, Where where);

}  // namespace holdfast::detail::compile
