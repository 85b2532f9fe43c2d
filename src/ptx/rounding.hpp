// The assembler may contract a multiply and an add that state no rounding, and chooses by their
// surroundings. A kernel that is moved must therefore first state what was chosen for it.
#pragma once

#include "ptx/listing.hpp"

namespace holdfast::detail::ptx {

enum class Contraction : std::uint8_t {
  none,
  lone,   ///< just the products that nothing else uses
  first,  ///< all, and of a sum's two products the one on the left
  second,
};

/// Whether the kernel leaves any rounding to the assembler.
bool may_be_contracted(const Listing& listing);

/// Whether machine code that has as many multiplies, adds and fused operations as the guess `lone`
/// gives must have made just those contractions. That is so if each product that could vanish has
/// one sum to vanish in, which has no other.
bool counts_tell_contractions(const Listing& listing);

/// The kernel with all its rounding stated. Nothing here shows that the
/// guess is right.
Function with_rounding(const Listing& listing, Contraction guess);

}  // namespace holdfast::detail::ptx
