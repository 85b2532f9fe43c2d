// Puts known integers, and the launch's shape, into a kernel's code.
#pragma once

#include "rewrite/specialise/specialise.hpp"

namespace holdfast::detail::rewrite {

/// It must have the added parameters. The result never asks for the size of its block or grid, so
/// it may be launched with others. It has no branch that known values decide.
Function folded(const Function& function, const LaunchFacts& facts);

/// How many blocks the launch was written with, along an axis. Adds what that takes.
Operand stated_blocks(Builder& out, const LaunchFacts& facts, std::size_t axis);

}  // namespace holdfast::detail::rewrite
