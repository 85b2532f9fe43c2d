#pragma once

#include <gsl/span>

#include <functional>

#include "compile/elementwise.hpp"
#include "ir/operation.hpp"

namespace holdfast::detail::ir {

/// Transforms and fills over the same number of elements, as one element-wise program.
struct Fusion {
  struct Scalar {
    const Operation* operation;
    std::size_t operand;
  };

  compile::Elementwise program{};
  View out{};                     // of the first; all are as long
  std::size_t count = 0;          // at most
  std::vector<View> arrays{};     // as in `program`
  std::vector<Scalar> scalars{};  // likewise
  code::KernelPointer kernel{};   // null if `count` is 0

  static constexpr unsigned block = 256;
  [[nodiscard]] std::size_t blocks(std::size_t elements) const {
    const std::size_t for_each_block = std::size_t{block} * program.lanes;
    return (elements + for_each_block - 1) / for_each_block;
  }
};

/// The operations' views must be identical or disjoint wherever one is written. An array for which
/// `is_private` holds, and that is written before it is read, stays in registers.
Fusion fuse(const Recording& recording, gsl::span<const Operation* const> operations,
            const std::function<bool(const View&)>& is_private);

}  // namespace holdfast::detail::ir
