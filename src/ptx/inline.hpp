// Puts functions in the place of their calls, so that an analysis of one function sees into them.
// The result is to be read, and not assembled.
#pragma once

#include "ptx/symbols.hpp"

namespace holdfast::detail::ptx {

struct Inlined {
  struct Source {
    const Function* function;
    std::size_t statement;
  };

  Function kernel{};
  std::vector<Source> sources{};  // of each statement
};

/// Leaves the calls that are recursive, indirect, guarded or into the Toolkit, and all those after
/// the kernel has become long.
Inlined inline_calls(const Function& kernel, const Symbols& symbols);

}  // namespace holdfast::detail::ptx
