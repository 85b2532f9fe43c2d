// A kernel's code says what it touches. `const` and types are only the fallback.
#pragma once

#include "ir/recording.hpp"

namespace holdfast::detail::check {

/// Gives each node its `effects` and what it has `reached`. Throws for a declared read that the
/// code plainly stores to.
ir::Recording with_effects(ir::Recording recording, code::Architecture gpu);

}  // namespace holdfast::detail::check
