// Where neighbouring threads go to neighbouring elements, the thread that does their work can make
// one wide access for all of them.
#pragma once

#include "rewrite/specialise/specialise.hpp"
#include "rewrite/specialise/trace.hpp"

namespace holdfast::detail::rewrite {

/// The traces are those of neighbouring threads, and differ only in their values; `x` is the first
/// one's `threadIdx.x`. Adds their code. A thread whose addresses turn out not to be aligned, or of
/// which some lane skips such an access, goes to `otherwise` before it touches memory. Throws
/// `kernel::Unsupported` if no access can be widened.
void write_wide(Builder& out, std::span<Trace> lanes, kernel::Value x, Builder::Label otherwise);

}  // namespace holdfast::detail::rewrite
