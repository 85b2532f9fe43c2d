#pragma once

#include <holdfast/node.hpp>

#include "optimize/optimize.hpp"

namespace holdfast::detail::inspect {

std::vector<NodeInfo> list_nodes(const ir::Plan& written);
std::string to_dot(const ir::Plan& written);

/// What the passes did, with `merges` before the last line.
std::string explain_passes(const ir::Plan& optimized, const optimize::Goal& goal,
                           std::string_view merges = {});
std::string explain(const ir::Plan& written, const ir::Plan& optimized, const optimize::Goal& goal);

}  // namespace holdfast::detail::inspect
