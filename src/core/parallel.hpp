#pragma once

#include <cstddef>
#include <functional>

namespace holdfast::detail::core {

/// Calls `work(i)` for each `i` below `count`, on as many threads as there are cores. When all have
/// ended, rethrows what the lowest `i` threw.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

/// A pointer of this thread's, with which the threads of its `in_parallel` start.
void*& inherited();

}  // namespace holdfast::detail::core
