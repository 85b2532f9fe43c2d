// From SSA to PTX.
#pragma once

#include "kernel/function.hpp"

namespace holdfast::detail::kernel {

/// `names` has one for each of the function's symbols.
ptx::Function emit(const Function& function, const std::vector<std::string>& names);

}  // namespace holdfast::detail::kernel
