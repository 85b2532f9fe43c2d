// What a function does with the addresses in its parameters, and with those of variables.
#pragma once

#include <unordered_set>

#include "ptx/syntax.hpp"

namespace holdfast::detail::ptx {

using Names = std::unordered_set<std::string_view>;

/// Order and scopes are ignored, which can only put more names in these sets.
struct AddressUses {
  /// If not, the function has an opaque statement, and the sets say nothing.
  bool are_known = true;
  /// It may leave these, or an address computed from one, where other code could find it.
  Names escaped{};
  /// It may store to an address computed from one of these.
  Names written{};
  /// It has a store to one of these plus an offset.
  Names bases_of_stores{};
};

/// `function` has a body, and must outlive the result.
AddressUses address_uses(const Function& function);

}  // namespace holdfast::detail::ptx
