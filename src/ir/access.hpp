// A part of memory that a node touches. Two accesses conflict if they overlap and one of them
// writes.
#pragma once

#include "ir/recording.hpp"
#include "ir/window.hpp"

namespace holdfast::detail::ir {

/// A range of bytes in one of many separate address spaces. Each of the graph's own buffers is a
/// space, all real memory is one, and so is each module with globals. Effects that cannot be seen
/// are accesses to imaginary spaces, so that one rule orders everything.
struct Access {
  static constexpr std::uint64_t all = ~std::uint64_t{0};
  enum Imaginary : std::uint64_t {
    anything = std::uint64_t{1} << 32U,  ///< read by every node, written by those that hide effects
    host_order,
    capture_order,
    print_order,
  };

  std::uint64_t space = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = all;
  Id buffer = none;  // none for a hidden effect
  bool writes = false;
  const Window* window = nullptr;  // the view's, which is somewhere in the range
  bool is_certain = true;          // see `Reached`

  [[nodiscard]] bool overlaps(const Access& other) const {
    return space == other.space && std::max(begin, other.begin) < std::min(end, other.end);
  }
  [[nodiscard]] bool same_range(const Access& other) const {
    return end == other.end && same_start(other);
  }
  [[nodiscard]] bool same_start(const Access& other) const {
    return space == other.space && begin == other.begin && ir::same_start(window, other.window);
  }
};

/// Where a buffer's first byte is in its space.
std::uint64_t base_of(const Buffer& buffer);

Access access_of(const Recording& recording, const View& view);
/// To all of a buffer; for a slice of memory or of a variable, to all of that.
Access whole_of(const Recording& recording, Id buffer);

/// To a module's variables, which share a space.
Access access_of(const code::Code& code, code::VariableUse use);

/// Why memory that is tied to an imported graph cannot be replaced by what is at `address`, or
/// empty.
std::string why_it_stays(const Recording& recording, Id buffer, std::uint64_t address);

}  // namespace holdfast::detail::ir
