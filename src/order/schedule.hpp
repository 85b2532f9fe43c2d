// Operations on the steps of one scope.
#pragma once

#include "order/vocabulary.hpp"

namespace holdfast::detail::order {

/// Puts each step after those that it waits for and otherwise leaves the order alone; sorts the
/// edges, and drops repeats. If there is a cycle, returns its steps and changes nothing.
std::vector<Id> sort_steps(Schedule& steps);

/// Replaces a join by direct edges wherever those are not many more.
void splice_joins(Schedule& steps);

/// Merges each step into `leaders[step]`, which must lead itself, keeping members in order. The
/// merging must make no cycle.
void merge_steps(Schedule& steps, const std::vector<Id>& leaders);

/// How many steps wait for each.
std::vector<Id> count_successors(const Schedule& steps);

std::size_t count_edges(const std::vector<Schedule>& schedules);

}  // namespace holdfast::detail::order
