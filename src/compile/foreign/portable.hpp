// A module's code as plain data, which needs no source to become code again.
#pragma once

#include "compile/code.hpp"

namespace holdfast::detail::compile {

struct PortableCode {
  struct Image {
    Architecture gpu = 0;
    std::string ptx{};
    std::string cubin{};  // empty if it is to be assembled
    /// Whether the assembler may fuse a multiply with an add.
    bool contracts = true;
    /// What made `cubin` of `ptx`, if that was our assembler: "13.0".
    std::string assembler{};
    std::string target{};    // of `cubin`
    std::string obstacle{};  // as `Binary` has it
  };
  /// For the GPUs that it was used on, and then for the oldest that it compiles for.
  std::vector<Image> images{};
  std::string ptx_with_lines{};  // of the first image; or empty
  std::set<std::string> const_variables{};
};

/// It has no image if the code runs on no GPU. May run the compiler.
std::shared_ptr<const PortableCode> portable(const code::Code& code, Architecture gpu);

/// It must have an image. Throws `CompileError`.
std::shared_ptr<const code::Code> code_from(PortableCode portable,
                                            std::map<std::string, std::string> first_values,
                                            Architecture gpu, Where where);

}  // namespace holdfast::detail::compile
