// From a source, or from what a compiler made of one, to code.
#pragma once

#include "code/code.hpp"
#include "compile/answers.hpp"
#include "compile/toolchain/target.hpp"

namespace holdfast::detail::compile {

using SourcePointer = std::shared_ptr<const Source>;

/// Asks the source's compiler.
std::shared_ptr<Answers> answers_about(const SourcePointer& source, const Target& target);

/// From a compiler's output for `target`. Of `source`, only the name, place, compiler and flags
/// count.
code::Binary binary_from(Output output, const Source& source, const Target& target);

/// One that knows only how to assemble PTX as that of `source`.
code::Supplier supplier_for(const SourcePointer& source);

/// Code that gets its binaries from `binary`, and whose PTX is assembled as that of `source`.
std::shared_ptr<const code::Code> make_code(
    const SourcePointer& source, Architecture gpu, code::Binary made,
    std::function<code::Binary(Architecture)> binary, const std::shared_ptr<Answers>& answers,
    std::function<std::string(Architecture)> ptx_with_lines = {},
    std::function<std::byte*(const std::string&)> address_of = {});

struct Compiled {
  std::shared_ptr<const code::Code> code;
  std::string log;
};

/// Compiles `source` with these template kernels: for `target` now, and for other GPUs when asked.
/// Throws `CompileError`.
Compiled compile_code(const SourcePointer& source, const Target& target,
                      std::vector<std::string> templates, Where where,
                      const std::shared_ptr<Answers>& answers = std::make_shared<Answers>());

}  // namespace holdfast::detail::compile
