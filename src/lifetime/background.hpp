// Work that takes too long for a launch, such as compiling. One thread does it, in turn.
#pragma once

#include <functional>

namespace holdfast::detail::lifetime {

/// `work` must not throw. What it holds is dropped on the release thread. The process waits for
/// it before it exits.
void run_in_background(std::function<void()> work);

/// Blocks until all that was given so far has ended.
void wait_for_background();

}  // namespace holdfast::detail::lifetime
