// Rewrites kernels so that each may be launched while its predecessor still runs. This is the one
// rewrite that works on the text: it is for kernels whose rounding may not be pinned, so it must
// change nothing but its own few words.
#pragma once

#include "analysis/summary.hpp"

namespace holdfast::detail::rewrite {

/// What a kernel does before its first instruction.
enum class Prologue : std::uint8_t {
  none,
  wait,          ///< waits for its predecessor, so that it may be launched before that ends
  release_wait,  ///< also lets its successor be launched at once
};

/// The kernels that have no obstacle, each with the prologue, and nothing that they do not need. So
/// the result has no variable or function that another copy of the module could meet.
ptx::Module with_prologue(const ptx::Module& module, const analysis::Summary& summary,
                          Prologue prologue);

}  // namespace holdfast::detail::rewrite
