// What a kernel's directives say of how it is launched. docs/reference/kernels.md has the decision
// on each.
#pragma once

#include <array>
#include <optional>

#include "ptx/syntax.hpp"

namespace holdfast::detail::ptx {

struct LaunchRules {
  using Triple = std::array<unsigned, 3>;

  std::optional<Triple> block{};              // .reqntid
  std::optional<Triple> cluster{};            // .reqnctapercluster
  std::optional<unsigned> most_in_cluster{};  // .maxclusterrank
  bool needs_cluster = false;                 // .explicitcluster
  bool grid_counts_clusters = false;          // .blocksareclusters

  bool operator==(const LaunchRules&) const = default;
};

LaunchRules launch_rules_of(const Function& kernel);

/// A number from a file, made safe to multiply by.
unsigned as_extent(std::uint64_t stated);

}  // namespace holdfast::detail::ptx
