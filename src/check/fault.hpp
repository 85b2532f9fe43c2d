#pragma once

#include "ir/guard.hpp"

namespace holdfast::detail::check {

/// The message for a `rewrite::Fault`, whose node counts from 1.
std::string message_for_fault(const ir::Recording& recording, const ir::Guards& guards,
                              std::span<const std::uint64_t> fault);

}  // namespace holdfast::detail::check
