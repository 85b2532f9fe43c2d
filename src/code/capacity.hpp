#pragma once

#include <compare>

namespace holdfast::detail::code {

/// What a GPU holds at once. Where there is none, an H100 stands in.
struct Capacity {
  int multiprocessors = 132;
  int shared_bytes = 227 << 10U;  // for one block, if it asks
  auto operator<=>(const Capacity&) const = default;
};

}  // namespace holdfast::detail::code
