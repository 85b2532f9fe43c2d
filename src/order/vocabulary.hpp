// The names from ir/ that this folder uses throughout.
#pragma once

#include "ir/plan.hpp"

namespace holdfast::detail::order {

using ir::Access;
using ir::Buffer;
using ir::Id;
using ir::Node;
using ir::none;
using ir::Operation;
using ir::Plan;
using ir::Recording;
using ir::Schedule;
using ir::Scope;
using ir::Step;
using ir::Use;
using ir::View;

}  // namespace holdfast::detail::order
