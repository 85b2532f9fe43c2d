#pragma once

#include "lower/functions.hpp"

namespace holdfast::detail::lower {

/// The argument of one launch of a transfer kernel. Its segments run at once.
class Transfer {
 public:
  /// As in kernels/transfer.cu.
  struct Segment {
    std::byte* to;
    const std::byte* from;  // null for a fill
    std::size_t bytes;
    std::uint64_t pattern;
  };

  [[nodiscard]] bool empty() const { return count_ == 0; }
  [[nodiscard]] bool full() const { return count_ == segments_.size(); }
  [[nodiscard]] bool writes_to(const std::byte* to, std::size_t bytes) const;
  void add(const Segment& segment) { segments_.at(count_++) = segment; }
  void clear() { count_ = 0; }

  [[nodiscard]] compile::Builtin kernel() const;
  /// With blocks for segments of at least so many bytes.
  [[nodiscard]] ir::Geometry shape(std::size_t least = 1) const;
  [[nodiscard]] gsl::span<const Segment> argument() const;

 private:
  std::array<Segment, ir::Step::Transfers::most> segments_{};
  std::size_t count_ = 0;
};

}  // namespace holdfast::detail::lower
