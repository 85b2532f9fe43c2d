// The pointers that a node passes inside structs.
#pragma once

#include "ir/recording.hpp"
#include "rewrite/addresses.hpp"

namespace holdfast::detail::optimize {

struct StructPointer {
  rewrite::PointerField field;
  ir::View view;  // from where it points to the end of its buffer
};

/// A constant's are found by their values, in the memory that the node declares. What `derive`
/// gives is not known until there are addresses: its pointers are taken to be those of its buffers,
/// in their order, and each launch must see to it that they are.
std::vector<StructPointer> struct_pointers_of(const ir::Recording& recording, ir::Id node,
                                              code::Architecture gpu);

}  // namespace holdfast::detail::optimize
