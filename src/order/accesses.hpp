// What each node touches, whether it names it or not.
#pragma once

#include "order/vocabulary.hpp"

namespace holdfast::detail::order {

/// Appends a node's accesses, those of its bodies included.
void add_accesses(const Recording& recording, Id node, std::vector<Access>& accesses);

}  // namespace holdfast::detail::order
