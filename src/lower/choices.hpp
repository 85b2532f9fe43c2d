// The choices that lowering makes. None asks CUDA anything, so all are tested without a GPU.
#pragma once

#include "cuda/code.hpp"
#include "ir/fused_kernel.hpp"
#include "ir/shape.hpp"

namespace holdfast::detail::lower {

/// How a copy is made.
enum class Route : std::uint8_t {
  copy_node,
  staged,  ///< through a pinned block, with a host node on the pageable side
  host_node,
  kernel,
  refused,
};
Route route_for(const ir::Place& to, const ir::Place& from, std::size_t rows, bool in_body);

/// 1, 2 or 4 if the value is that many bytes over and over, and the address suits; else 0.
std::size_t memset_width(std::span<const std::byte> value, const std::byte* address);

/// Whether a kernel with a prologue would fit fewer threads on the GPU, or spill more, than
/// without.
bool needs_more(const cuda::Function& variant, const cuda::Function& plain);

/// Whether a kernel with a late wait launches in this shape, and spills no more than the other. Its
/// blocks are too few for its registers to matter.
bool can_stand_in(const cuda::Function& late, const cuda::Function& other,
                  const ir::Geometry& shape);

/// Whether a fused kernel spills, or takes so many registers that its blocks would queue.
bool is_too_heavy(const cuda::Function& function, const ir::FusedKernel& fused);

/// How many launches of up to `depth` rounds a tiled `repeat` is written out as, if it was
/// `before`. 0 makes it a loop, which is slower but takes any count without instantiating again.
std::uint64_t launches_in_line(std::uint64_t rounds, std::uint64_t depth,
                               std::optional<std::uint64_t> before);

/// Stands for all of a kernel node that an update cannot change. If it differs, the plan is lowered
/// again.
std::uint64_t fixed_part(const cuda::Function& function, const ir::Geometry& shape,
                         bool programmatic);

/// What becomes of a `cudaGraphExec_t` that is no longer needed.
enum class Disposal : std::uint8_t {
  destroyed,
  /// Destroying one with a conditional node waits for the whole GPU, so that is put off.
  parked,
  /// But one with captures too may hold what a library waits to have back.
  destroyed_with_a_wait,
};
Disposal disposal_for(bool has_conditional, bool has_capture);

}  // namespace holdfast::detail::lower
