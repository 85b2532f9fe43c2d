// Runs two threads on made-up data, to show that some input makes them store different values.
#pragma once

#include "ptx/grid.hpp"
#include "ptx/slice.hpp"

namespace holdfast::detail::ptx {

/// Two threads that store to one address.
struct Collision {
  Digits first{};
  Digits second{};
  std::size_t argument = 0;  // of the first's store
  std::int64_t offset = 0;
  std::size_t bytes = 0;
  std::size_t statement = 0;
};

/// Whether the value that is left depends on their order, or the first changes what it finds there.
/// `addresses` has one for each argument that is a buffer. False wherever that cannot be shown.
bool stores_differ(const Listing& listing, const Origins& origins, const Grid& grid,
                   std::span<const Argument> arguments, std::span<const std::uint64_t> addresses,
                   const Collision& collision, std::int64_t& budget);

}  // namespace holdfast::detail::ptx
