#pragma once

#include <cstddef>

namespace holdfast::detail::compile {

/// How much code a statement is.
struct Weight {
  std::size_t instructions = 0;
  bool may_run_long = false;
};

}  // namespace holdfast::detail::compile
