// One function for each kind of node, and each form of merged step. Each has a file of its own.
#pragma once

#include <gsl/assert>

#include "lower/writer.hpp"

namespace holdfast::detail::lower {

void write(Writer& out, Id node, const ir::Capture& capture);
void write(Writer& out, Id node, const ir::Control& control);
void write(Writer& out, Id node, const ir::Copy& copy);
void write(Writer& out, Id node, const ir::Copy2D& copy);
void write(Writer& out, Id node, const ir::Embedded& embedded);
void write(Writer& out, Id node, const ir::EventUse& use);
void write(Writer& out, Id node, const ir::Fill& fill);
void write(Writer& out, Id node, const ir::HostCall& call);
void write(Writer& out, Id node, const ir::KernelLaunch& launch);
void write(Writer& out, Id node, const ir::Native& native);
void write(Writer& out, Id node, const ir::WholeGraph& whole);
// Ordering makes each marker a join, and each transform gets a generated kernel.
inline void write(Writer&, Id, const ir::Marker&) { Expects(false); }
inline void write(Writer&, Id, const ir::Transform&) { Expects(false); }

void write(Writer& out, const ir::Step::Transfers& transfers);
void write(Writer& out, const ir::Step::Elementwise& fused);
void write(Writer& out, const ir::Step::Fused& fused_step);
void write(Writer& out, const ir::Step::Tiled& tiled);
void write(Writer& out, const ir::Step::Callbacks& form);

/// A generated kernel, as the whole step or as a part of it.
void write_transforms(Writer& out, const ir::Fusion& fusion, std::span<const Id> members);

/// Of a `repeat`; 0 while it is off.
std::uint64_t rounds_of(const Writer& out, Id node);
/// A loop that runs what `body` writes so many times, and counts in the buffer of a `repeat`.
void write_rounds(Writer& out, Id node, std::uint64_t rounds, const std::function<void()>& body);

/// A node of any kind.
void write_node(Writer& out, Id node);

/// A line for each capture node that recorded what its body cannot hold. CUDA refuses those only at
/// instantiation, and does not say which node it means.
std::string captures_unfit_for_bodies(const Environment& environment);

/// A copy from any memory to any other, for `node`.
void write_bytes(Writer& out, Id node, ir::Place to, ir::Place from, std::size_t bytes);

/// The address of a view that a kernel of `node` uses. Throws if kernels cannot reach it.
std::byte* kernel_address(const Writer& out, Id node, const ir::View& view);

}  // namespace holdfast::detail::lower
