#pragma once

#include "optimize/optimize.hpp"

namespace holdfast::detail::inspect {

std::string to_dot(const ir::Plan& written);

/// What is legal but almost surely a mistake, a line for each.
std::vector<std::string> warnings(const ir::Plan& plan);

std::string explain(const ir::Plan& written, const ir::Plan& optimized, const optimize::Goal& goal);

}  // namespace holdfast::detail::inspect
