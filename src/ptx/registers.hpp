// The registers of a slice, for all the threads of a box at once.
#pragma once

#include "ptx/affine.hpp"
#include "ptx/slice.hpp"

namespace holdfast::detail::ptx {

using Registers = std::vector<Symbolic>;

/// As a launch starts.
Registers first_registers(const Slice& slice, const Grid& grid);

Symbolic value_of(const Input& input, const Registers& registers);

/// One of a step's results.
Symbolic result_of(const Slice::Step& step, std::size_t element, const Registers& registers,
                   std::span<const Argument> arguments, const Box& box);

}  // namespace holdfast::detail::ptx
