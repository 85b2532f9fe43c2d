// What the instructions give that need nothing but their inputs.
#pragma once

#include "analysis/interpreter/interpreter.hpp"

namespace holdfast::detail::analysis {

using Inputs = std::array<std::uint64_t, 4>;

/// Of an instruction with one result, whose inputs are all known.
Word compute(const Opcode& opcode, const Inputs& inputs, std::optional<bool>& carry);
/// The comparison of a `setp`, before it is combined with a predicate.
std::optional<bool> compare(const Opcode& opcode, std::uint64_t a, std::uint64_t b);
/// What an atomic leaves in memory, or one step of a `redux`.
Word combine(const Opcode& opcode, std::uint64_t old, std::uint64_t first, std::uint64_t second);

/// The bits of a number as an `.f32` or, if it has 8 bytes, an `.f64`.
std::uint64_t float_bits(double number, std::size_t bytes);
double float_in(std::uint64_t bits, std::size_t bytes);

}  // namespace holdfast::detail::analysis
