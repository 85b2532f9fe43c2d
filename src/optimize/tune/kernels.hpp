// Decides in which ways a part's kernel is specialised, and assembles them.
#pragma once

#include "ir/alternatives.hpp"
#include "optimize/optimize.hpp"

namespace holdfast::detail::optimize {

class Calls;

/// Their parts are numbered from `first_part`.
std::vector<ir::Alternative> specialised_kernels(const ir::Plan& plan, Calls& calls,
                                                 const Goal& goal, std::size_t first_part);

}  // namespace holdfast::detail::optimize
