// What each node touches, whether it names it or not.
#pragma once

#include "order/vocabulary.hpp"

namespace holdfast::detail::order {

/// Appends a node's accesses, those of its bodies included.
void add_accesses(const Recording& recording, Id node, std::vector<Access>& accesses);
/// The same without its bodies'.
void add_own_accesses(const Recording& recording, Id node, std::vector<Access>& accesses);

/// Whether any address in a kernel's argument is null, or in a buffer that the argument names.
bool is_known_address(const Recording& recording, const ir::Operand& argument);

/// Whether a kernel may have been given a pointer to memory that its node does not name. This is
/// more wary than ordering is: a buffer of bytes or of wide integers counts too.
bool may_hide_pointers(const Recording& recording, Id node);

}  // namespace holdfast::detail::order
