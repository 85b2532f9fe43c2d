// Whether a kernel may be launched early, and wait for its predecessor by itself.
#pragma once

#include "analysis/pointers.hpp"

namespace holdfast::detail::analysis {

bool may_run_in_clusters(const Function& function);

/// A load marked `.nc` promises that nothing writes its memory, so the assembler may move it above
/// the wait. This is whether it has such a mark, and is not of the compiler's own constants.
bool could_pass_wait(const Instruction& instruction, const Pointers& pointers);

/// Why a kernel with this function in it would be wrong, or slower, with a wait; or empty.
std::string obstacle_to_waiting(const Function& function, const Pointers& pointers);

}  // namespace holdfast::detail::analysis
