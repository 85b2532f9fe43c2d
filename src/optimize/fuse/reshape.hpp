#pragma once

#include "optimize/calls.hpp"

namespace holdfast::detail::optimize {

/// A better way to deal out the threads of a kernel that is launched on its own.
struct Reshaping {
  analysis::DigitOrder order = analysis::usual_order;
  std::uint32_t threads = 0;  // in that order, up to the last that may store
  bool pays = false;
};

/// It pays for many tiny blocks, for many idle threads, and where neighbouring threads' addresses
/// are far apart and need not be.
Reshaping reshaping_of(Calls& calls, Call& call);

}  // namespace holdfast::detail::optimize
