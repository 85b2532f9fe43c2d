// One function for each kind of step. Each has a file of its own.
#pragma once

#include "lower/writer.hpp"

namespace holdfast::lower {

void write_copy(Writer& out, Id node);
void write_copy_2d(Writer& out, Id node);
void write_fill(Writer& out, Id node);
void write_kernel(Writer& out, Id node);
void write_capture(Writer& out, Id node);
void write_control(Writer& out, Id node);
void write_host(Writer& out);
void write_transfer(Writer& out);
void write_fusion(Writer& out);

/// A line for each capture node that recorded what its body cannot hold. CUDA refuses those only at
/// instantiation, and does not say which node it means.
std::string captures_unfit_for_bodies(const Workshop& workshop);

/// A copy from any memory to any other, for `node`.
void write_bytes(Writer& out, Id node, plan::Place to, plan::Place from, std::size_t bytes);

/// The address of a view that a kernel of `node` uses. Throws if kernels cannot reach it.
std::byte* kernel_address(const Writer& out, Id node, const plan::View& view);

}  // namespace holdfast::lower
