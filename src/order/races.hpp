#pragma once

#include "order/vocabulary.hpp"

namespace holdfast::detail::order {

/// Adds the edges that uploads and downloads keep in manual order: one to or from each node that
/// conflicts with them, in the direction of the nodes' written `positions`. Returns whether any
/// goes against the steps' present order.
bool order_automatic_copies(const Recording& recording, Schedule& steps,
                            const std::vector<Id>& positions);

/// Pairs of steps that conflict with neither before the other. Each step that has such a rival
/// before it is in one. `steps` must be sorted.
std::vector<std::pair<Id, Id>> find_races(const Recording& recording, const Schedule& steps);

/// Throws, naming both nodes and the buffer, if two steps conflict and neither comes before the
/// other. `steps` must be sorted.
void refuse_races(const Recording& recording, const Schedule& steps, Where where);

}  // namespace holdfast::detail::order
