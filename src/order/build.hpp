#pragma once

#include "order/vocabulary.hpp"

namespace holdfast::detail::order {

/// Orders a recording. Throws for a cycle and, in manual order, for a race.
Plan build(Recording recording, Where where);

}  // namespace holdfast::detail::order
