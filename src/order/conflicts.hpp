#pragma once

#include <functional>

#include "order/accesses.hpp"

namespace holdfast::detail::order {

/// For each item, the items that it comes after.
using Edges = std::vector<std::vector<Id>>;

/// Edges that put every two conflicting items in the order of their numbers; each edge is between
/// items that do conflict. Where many items wait for many others, the edges go through *joins*,
/// numbered from `count`, which keeps the total near the number of accesses.
Edges find_conflicts(std::size_t count,
                     const std::function<void(Id item, std::vector<Access>&)>& add_accesses_of);

}  // namespace holdfast::detail::order
