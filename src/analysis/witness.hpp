// Runs two threads on made-up data, to show that some input makes them store different values.
#pragma once

#include "analysis/kernel_info.hpp"

namespace holdfast::detail::analysis {

/// A thread that stores to an address, and another that stores to it or loads it.
struct Collision {
  Digits first{};
  Digits second{};
  std::size_t argument = 0;  // of the first's store
  std::int64_t offset = 0;
  std::size_t bytes = 0;
  const Instruction* instruction = nullptr;
  bool second_reads = false;
};

/// Whether the value that is left depends on their order, or the first changes what it finds there.
/// `addresses` has one for each argument that is a buffer. False wherever that cannot be shown.
bool stores_differ(const Launch& launch, std::span<const std::uint64_t> addresses,
                   const Collision& collision, std::int64_t& budget);

}  // namespace holdfast::detail::analysis
