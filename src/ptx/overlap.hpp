// Rewrites kernels so that each may be launched while its predecessor still runs.
#pragma once

#include "ptx/flow.hpp"
#include "ptx/summary.hpp"

namespace holdfast::detail::ptx {

/// What a kernel does before its first instruction.
enum class Prologue : std::uint8_t {
  none,
  wait,          ///< waits for its predecessor, so that it may be launched before that ends
  release_wait,  ///< also lets its successor be launched at once
};

bool may_run_in_clusters(const Function& function);

/// Why a kernel with this function in it would be wrong, or slower, with a prologue; or empty.
std::string obstacle_to_waiting(const Function& function, const std::optional<Flow>& flow);

/// The kernels that have no obstacle, each with the prologue, and nothing that they do not need. So
/// the result has no variable or function that another copy of the module could meet.
Module with_prologue(const Module& module, const Summary& summary, Prologue prologue);

/// The module with no instruction that waits for a kernel, or releases one.
Module without_prologues(Module module);

}  // namespace holdfast::detail::ptx
