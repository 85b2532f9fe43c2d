#include "lower/choices.hpp"

#include <algorithm>
#include <cstring>

namespace holdfast::detail::lower {

// A CUDA copy node from pageable memory to the device reads out of stream order. One to pageable
// memory makes cudaGraphLaunch wait for the stream, as does one between host addresses outside a
// body.
Route route_for(const ir::Place& to, const ir::Place& from, std::size_t rows, bool in_body) {
  const bool pageable = to.is_pageable() || from.is_pageable();
  if (in_body) return pageable ? Route::refused : Route::copy_node;
  if (to.space == Space::device || from.space == Space::device)
    return pageable ? Route::staged : Route::copy_node;
  return pageable || rows > 1 ? Route::host_node : Route::kernel;
}

std::size_t memset_width(std::span<const std::byte> value, const std::byte* address) {
  for (const std::size_t width : {4U, 2U, 1U}) {
    if (value.size() % width == 0 && reinterpret_cast<std::uintptr_t>(address) % width == 0 &&
        std::memcmp(value.data(), value.data() + width, value.size() - width) == 0) {
      return width;
    }
  }
  return 0;
}

bool needs_more(const cuda::Function& variant, const cuda::Function& plain) {
  // Registers are given out in eights, and up to 32 never limit how many threads fit.
  const auto registers = [](const cuda::Function& function) {
    return core::round_up(std::max<std::size_t>(function.registers, 32), 8);
  };
  return registers(variant) > registers(plain) || variant.local_bytes > plain.local_bytes ||
         variant.most_threads < plain.most_threads;
}

bool can_stand_in(const cuda::Function& late, const cuda::Function& other,
                  const ir::Geometry& shape) {
  return late.most_threads >= ir::Geometry::volume(shape.block) &&
         late.usual_shared_bytes >= shape.shared_bytes && late.local_bytes <= other.local_bytes;
}

bool is_too_heavy(const cuda::Function& function, const ir::FusedKernel& fused) {
  const std::uint64_t threads = std::uint64_t{fused.shape.grid[0]} * fused.shape.block[0];
  return function.most_threads < fused.shape.block[0] ||
         function.local_bytes > 2 * fused.local_bytes ||
         (function.registers > 64 && threads > 1U << 14U);
}

std::uint64_t launches_in_line(std::uint64_t rounds, std::uint64_t depth,
                               std::optional<std::uint64_t> before) {
  constexpr std::uint64_t most = 1024;
  if (rounds == 0 || rounds > most * depth) return 0;
  const std::uint64_t needed = core::round_up((rounds + depth - 1) / depth, 2);
  if (!before) return needed;
  return needed <= *before && *before <= 2 * needed ? *before : 0;
}

std::uint64_t fixed_part(const cuda::Function& function, const ir::Geometry& shape,
                         bool programmatic) {
  std::uint64_t fixed = (shape.cooperative ? 1U : 0U) | (programmatic ? 2U : 0U);
  for (const unsigned blocks : shape.cluster) fixed = fixed << 8U | blocks;
  for (const int blocks : function.required_cluster)
    fixed = fixed << 8U | static_cast<unsigned>(blocks);
  return fixed;
}

Disposal disposal_for(bool has_conditional, bool has_capture) {
  if (!has_conditional) return Disposal::destroyed;
  return has_capture ? Disposal::destroyed_with_a_wait : Disposal::parked;
}

}  // namespace holdfast::detail::lower
