// The assembler works out float arithmetic on constants by itself, and not always as the GPU would.
// Folding and unrolling give it new constants, so floats must be kept from seeing those.
#pragma once

#include "rewrite/specialise/specialise.hpp"

namespace holdfast::detail::rewrite {

/// Whether it does arithmetic on floats, or converts to or from one.
bool computes_floats(const Opcode& opcode);

/// Hides each input of such an instruction that could become a constant, and is not one yet. It
/// must have the added parameters. Throws `kernel::Unsupported` if the assembler may have folded an
/// approximation in the original that this would hide.
Function with_constants_hidden(const Function& function);

/// Loads them where `out` is.
Zeros load_zeros(Builder& out);

}  // namespace holdfast::detail::rewrite
