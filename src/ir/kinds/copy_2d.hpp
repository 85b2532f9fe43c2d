#pragma once

#include "ir/kind.hpp"

namespace holdfast::detail::ir {

/// In bytes.
struct Rectangle {
  std::size_t width, height, to_pitch, from_pitch;
};

/// Operands: to, from, each from the rectangle's first byte to its last.
struct Copy2D {
  Rectangle rectangle;

  static constexpr Traits traits{Work::moves, InBody::allowed, Cloning::allowed};
  static Effects effects() { return Reach::operands; }
  static Meaning meaning() { return Opaque{}; }
  static std::string title() { return "copy_2d"; }
  [[nodiscard]] std::string details(const Operands& operands) const {
    return core::cat("to ", brief(operands.recording, operands.view(0)), ", ",
                     core::counted(rectangle.height, "row"), " of ",
                     core::byte_size(rectangle.width));
  }

  /// Two rectangles of one buffer may interleave without sharing a byte.
  void check_buffers(const Operands& operands) const {
    const Access to = access_of(operands.recording, operands.view(0));
    const Access from = access_of(operands.recording, operands.view(1));
    if (!to.overlaps(from)) return;
    for (std::size_t to_row = 0, from_row = 0; std::max(to_row, from_row) < rectangle.height;) {
      const std::uint64_t a = to.begin + to_row * rectangle.to_pitch;
      const std::uint64_t b = from.begin + from_row * rectangle.from_pitch;
      if (std::max(a, b) - std::min(a, b) < rectangle.width) fail_overlap(operands, title(), 1);
      ++(a < b ? to_row : from_row);
    }
  }
  static void check_values(const Operands&, const Params&) {}
};

}  // namespace holdfast::detail::ir
