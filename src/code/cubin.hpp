// What can be known of machine code that comes without its PTX.
#pragma once

#include "analysis/summary.hpp"
#include "code/elf.hpp"

namespace holdfast::detail::code {

/// 90 for sm_90.
int architecture_of(const Elf& cubin);

/// The most local memory that one of its functions takes, with what it spills.
std::size_t largest_frame(const Elf& cubin);

/// It gives the sizes of parameters and variables, and is as cautious as can be about the rest.
analysis::Summary summarise(const Elf& cubin);

}  // namespace holdfast::detail::code
