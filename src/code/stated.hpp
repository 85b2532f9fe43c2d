// Checks the types that a user states for a kernel against all that its code says.
#pragma once

#include "code/kernel.hpp"

namespace holdfast::detail::code {

/// The one overload that has these types. Throws `CompileError` unless there is just one.
Kernel with_stated_types(std::vector<Kernel> overloads, std::span<const Parameter> stated,
                         Where where);

/// Why these cannot be the types of such parameters, or empty.
std::string disagreement(std::span<const Parameter> stated,
                         std::span<const analysis::ParameterSummary> actual);

}  // namespace holdfast::detail::code
