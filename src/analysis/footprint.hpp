// Who touches which bytes, found by running each thread. It is for small grids whose indices no
// boxes describe.
#pragma once

#include "analysis/regions.hpp"

namespace holdfast::detail::analysis {

/// Which threads may touch each part of one argument.
struct Footprint {
  struct Threads {
    std::uint32_t first = ~std::uint32_t{0};
    std::uint32_t last = 0;
    [[nodiscard]] bool any() const { return first <= last; }
  };
  /// Why the rest says nothing, or empty.
  std::string_view problem{};
  std::size_t granule = 1;  // bytes
  std::vector<Threads> granules{};
  std::size_t most_accesses = 0;  // by one thread

  /// Whether neighbouring threads mostly touch neighbouring bytes.
  [[nodiscard]] bool is_coalesced() const;
};

/// `slice` watches just `argument`. It gives up on bytes that threads share from too far apart to
/// be in one block.
Footprint footprint_of(const Slice& slice, const Launch& launch, std::size_t argument,
                       std::int64_t& budget);

}  // namespace holdfast::detail::analysis
