// The assembler may contract a multiply and an add that state no rounding, and chooses by their
// surroundings. A kernel that is moved must therefore first state what was chosen for it. Each of
// these covers the functions that the kernel calls.
#pragma once

#include "kernel/function.hpp"

namespace holdfast::detail::rewrite {

enum class Contraction : std::uint8_t {
  none,
  lone,   ///< just the products that nothing else uses
  first,  ///< all, and of a sum's two products the one on the left
  second,
  /// Each product in turn, if that makes it vanish: all its uses are sums that have taken no other
  /// and, if there are several, are in its block.
  vanishing,
  vanishing_backwards,
};

/// What the assembler may have done.
struct Guess {
  Contraction contraction = Contraction::none;
  /// Which factor takes the sign of a product that is subtracted, unless one is a constant. It
  /// changes no result.
  std::size_t negated_factor = 0;
  /// Whether `a - b > 0` became `a > b`, as it does only while the difference states no rounding.
  bool compares_terms = false;
};

/// Whether the kernel leaves any rounding to the assembler.
bool may_be_contracted(const kernel::Function& kernel);

/// Whether machine code that has as many multiplies, adds and fused operations as this guess gives
/// must have made just its contractions.
bool counts_tell(const kernel::Function& kernel, Contraction guess);

/// The kernel with all its rounding stated. Nothing here shows that the guess is right.
kernel::FunctionPointer with_rounding(const kernel::Function& kernel, Guess guess);

/// Steps on the way from the kernel as it is to the guess `none`, to count machine code against.
/// The first states just the instructions that repeat a stated one, with which they then merge. The
/// second states the sums as well.
kernel::FunctionPointer with_repeats_stated(const kernel::Function& kernel);
kernel::FunctionPointer with_sums_stated(const kernel::Function& kernel);

}  // namespace holdfast::detail::rewrite
