// A loop that never writes its flag would hang the GPU once it is entered.
#pragma once

#include "order/vocabulary.hpp"

namespace holdfast::detail::order {

/// The nodes that run until their flag changes.
std::vector<Id> loops_with_flags(const Recording& recording);

/// Throws unless a node of its body may write the flag. With a `state`, only those that are on
/// count.
void refuse_if_endless(const Recording& recording, Id loop, const ir::State* state);

}  // namespace holdfast::detail::order
