// Parts a graph into chains.
#pragma once

#include "import/raw_graph.hpp"

namespace holdfast::detail::import {

/// Each of its nodes but the first waits for just the one before it, which nothing else waits for.
struct Strand {
  std::vector<Id> nodes{};
  std::vector<Id> after{};  // earlier strands
};

std::vector<Strand> strands_of(const RawGraph& raw);

}  // namespace holdfast::detail::import
