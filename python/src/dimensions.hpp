// The shapes of buffers. The library sees only their elements, in C order.
#pragma once

#include "interpreter.hpp"

namespace holdfast::detail::python {

/// Two or more lengths; or none, for what is flat.
using Dimensions = std::vector<std::size_t>;

template <class Lengths>
Dimensions dimensions_of(const Lengths& lengths) {
  return lengths.size() > 1 ? Dimensions(lengths.begin(), lengths.end()) : Dimensions();
}

/// As NumPy's `shape`.
inline nb::tuple shape_tuple(const Dimensions& dimensions, std::size_t count) {
  nb::list lengths;
  for (const std::size_t length : dimensions) lengths.append(length);
  return dimensions.empty() ? nb::make_tuple(count) : nb::tuple(lengths);
}

/// A flat NumPy array, with those.
inline nb::object reshaped(nb::object array, const Dimensions& dimensions) {
  return dimensions.empty() ? std::move(array) : array.attr("reshape")(shape_tuple(dimensions, 0));
}

}  // namespace holdfast::detail::python
