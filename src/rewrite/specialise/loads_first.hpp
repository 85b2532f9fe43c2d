// Reorders one thread's accesses, so that it waits for memory once and not after each store. No
// arithmetic changes, and no load is made that the thread would not have made.
#pragma once

#include "rewrite/specialise/specialise.hpp"
#include "rewrite/specialise/trace.hpp"

namespace holdfast::detail::rewrite {

struct Reordered {
  /// Touches no memory, and sets the conditions.
  Trace tests{};
  /// The rest may run only if all of these hold.
  std::vector<kernel::Value> conditions{};
  Trace rest{};
};

enum class Overlap : bool { assumed, tested };

/// A load takes its value from an earlier access to the same address, or goes to the start if no
/// store before it can touch its bytes. A store that a later one covers is dropped. `conditions`
/// are predicates of the trace; the result is nothing if one of them needs a load.
std::optional<Reordered> with_loads_first(Builder& out, Trace trace,
                                          std::vector<kernel::Value> conditions,
                                          const LaunchFacts& facts, const Zeros& zeros,
                                          Overlap overlap);

}  // namespace holdfast::detail::rewrite
