// Parts a kernel in two. The head is what each thread does on its own: its loads, and the stores
// that need nothing from another thread. The tail is the rest, such as a sum over the block.
#pragma once

#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {

struct Half {
  FunctionPointer function{};
  std::vector<bool> accesses{};  // for each of the kernel's, whether it has that
};

/// The head and the tail. Both have the kernel's parameters, and one local array. The head stores
/// there the values that the tail loads, each at most once, and only in a thread that also stores
/// to a buffer.
using Halves = std::array<Half, 2>;

/// Running the head in all threads and then the tail is the same as the kernel, if neither half
/// writes what the other touches, and no barrier was needed between the head's own accesses. That
/// is for the caller to prove. Throws `kernel::Unsupported`.
Halves halves_of(const KernelInfo& kernel);

}  // namespace holdfast::detail::rewrite
