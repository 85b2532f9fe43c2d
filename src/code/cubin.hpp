// What can be known of machine code that comes without its PTX.
#pragma once

#include "analysis/summary.hpp"
#include "code/elf.hpp"

namespace holdfast::detail::code {

/// 90 for sm_90.
int architecture_of(const Elf& cubin);

/// That of the PTX which it was assembled from; 0 if it does not say.
int ptx_architecture_of(const Elf& cubin);

/// Empty if it has no such function.
std::string_view machine_code_of(const Elf& cubin, std::string_view symbol);

/// The functions that have the same machine code in both.
std::set<std::string> alike_in(std::string_view cubin, std::string_view other);

/// The most local memory that one of its functions takes, with what it spills.
std::size_t largest_frame(const Elf& cubin);

/// It gives the sizes of parameters and variables, and is as cautious as can be about the rest.
analysis::Summary summarise(const Elf& cubin);

}  // namespace holdfast::detail::code
