// The commonest floating-point instructions, about as a GPU computes them.
#pragma once

#include <array>

#include "ptx/syntax.hpp"

namespace holdfast::detail::ptx {

/// The bits of a number as an `.f32` or, if it has 8 bytes, an `.f64`.
std::uint64_t float_bits(double number, std::size_t bytes);

/// The bits of a literal such as `0f3F800000`.
std::optional<std::uint64_t> float_in(std::string_view literal);

/// Good enough to tell values apart, but not to the last bit. Nothing for any other instruction.
std::optional<std::uint64_t> estimate(const Instruction& instruction,
                                      const std::array<std::uint64_t, 4>& inputs);

}  // namespace holdfast::detail::ptx
