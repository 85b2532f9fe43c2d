#pragma once

#include <cstring>

#include "ir/operation.hpp"

namespace holdfast::detail::lower {

/// One row, for the functions that copy rectangles.
inline ir::Rectangle row_of(std::size_t bytes) { return {bytes, 1, bytes, bytes}; }

/// A copy between host addresses, done by a callback so that it takes its turn in a stream or
/// graph.
struct HostCopy {
  std::byte* to;
  const std::byte* from;
  ir::Rectangle shape;

  /// A `cudaHostFn_t`.
  static void run(void* copy) noexcept {
    const auto& [to, from, shape] = *static_cast<const HostCopy*>(copy);
    for (std::size_t row = 0; row < shape.height; ++row)
      std::memcpy(to + row * shape.to_pitch, from + row * shape.from_pitch, shape.width);
  }
};

}  // namespace holdfast::detail::lower
