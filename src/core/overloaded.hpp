#pragma once

#include <utility>
#include <variant>

namespace holdfast::detail::core {

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

/// Calls the case that fits what `variant` holds.
template <class Variant, class... Cases>
decltype(auto) match(Variant&& variant, Cases... cases) {
  return std::visit(Overloaded<Cases...>{cases...}, std::forward<Variant>(variant));
}

}  // namespace holdfast::detail::core
