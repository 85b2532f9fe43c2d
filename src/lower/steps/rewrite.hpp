// What lowering does alike for all kernels that stand for several steps.
#pragma once

#include "ir/rewrite.hpp"
#include "lower/writer.hpp"

namespace holdfast::detail::lower {

/// Whether all its nodes are on, kernels reach their buffers, and its shapes and params are as
/// proved.
bool holds(const Writer& out, const ir::Rewrite& rewrite);

/// Writes its steps as plain nodes, with the edges that they had.
void write_apart(Writer& out, const ir::Rewrite& rewrite);

/// Adds arguments. Returns the most threads that a slot counted.
std::uint64_t put_slots(const Writer& out, ArgumentPack& arguments,
                        std::span<const ir::Slot> slots);

/// Writes the step's specialised kernel, whose own arguments have been put. Writes nothing, and
/// returns false, if that does not suit.
bool write_specialised(Writer& out, const ir::Geometry& stated);

}  // namespace holdfast::detail::lower
