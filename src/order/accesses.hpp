// What each node touches, whether it names it or not.
#pragma once

#include "order/vocabulary.hpp"

namespace holdfast::detail::order {

/// Appends a node's accesses, those of its bodies included.
void add_accesses(const Recording& recording, Id node, std::vector<Access>& accesses);

/// Whether a kernel may have been given a pointer to memory that its node does not name. This is
/// more wary than ordering is: a buffer of bytes or of wide integers counts too.
bool may_hide_pointers(const Recording& recording, Id node);

}  // namespace holdfast::detail::order
