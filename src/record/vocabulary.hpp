// The names from ir/ that this folder uses throughout.
#pragma once

#include "ir/operation.hpp"

namespace holdfast::detail::record {

using ir::Alias;
using ir::Buffer;
using ir::Id;
using ir::Named;
using ir::Node;
using ir::none;
using ir::Operand;
using ir::Operation;
using ir::Param;
using ir::ParamUse;
using ir::Recording;
using ir::Scope;
using ir::Storage;
using ir::Use;
using ir::View;

}  // namespace holdfast::detail::record
