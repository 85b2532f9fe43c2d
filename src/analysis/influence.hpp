// Whether a load matters. Kernels often load first and test afterwards, and so read what they then
// throw away.
#pragma once

#include "analysis/kernel_info.hpp"

namespace holdfast::detail::analysis {

/// One thread's load of one address.
struct Load {
  Digits thread;
  const Instruction* instruction;  // or null, for any load from `argument`
  std::int64_t offset;             // from the start of its argument
  std::size_t ignored_bytes = 0;   // at its start: an element that begins among them does not count
  std::size_t argument = 0;
};

/// Whether its value has a part in what, where or whether its block stores to global memory,
/// whatever the other data. False too if that is not found within `budget`.
bool can_reach_store(const Launch& launch, const Load& load, std::int64_t& budget);

}  // namespace holdfast::detail::analysis
