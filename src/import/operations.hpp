// Makes operations of an imported graph's nodes, once the areas that they use are buffers.
#pragma once

#include "import/pointers.hpp"

namespace holdfast::detail::import {

/// Notes the uses of a node that is no kernel. Throws for memory that cannot be kept safe.
void note_uses(const RawNode& node, Areas& areas, Where where);

/// None for a node that does nothing; several for one that runs through several areas.
std::vector<ir::Operation> operations_for(const RawNode& node, Areas& areas);

/// What all kernels reach through one pointer, where that is known. With one view for all of them,
/// their accesses can be compared.
using Reaches = std::map<std::pair<const Area*, Address>, std::pair<Address, Address>>;

ir::Operation operation_for(const RawKernel& node, const KernelUse& use, const Reaches& reaches,
                            PointerFinder& finder);

}  // namespace holdfast::detail::import
