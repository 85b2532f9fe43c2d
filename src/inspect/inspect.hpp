#pragma once

#include "optimize/optimize.hpp"

namespace holdfast::inspect {

std::string to_dot(const plan::Plan& written);

/// What is legal but almost surely a mistake, a line for each.
std::vector<std::string> warnings(const plan::Plan& plan);

std::string explain(const plan::Plan& written, const plan::Plan& optimized,
                    const optimize::Goal& goal);

}  // namespace holdfast::inspect
