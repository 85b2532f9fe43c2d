// Other libraries' arrays, taken in without a copy.
#pragma once

#include <holdfast/detail/contents.hpp>

#include <optional>

#include "dimensions.hpp"
#include "shares.hpp"

namespace holdfast::detail::python {

struct Array {
  void* data = nullptr;
  std::size_t count = 0;
  const Type* element = nullptr;
  Space space = Space::host;
  bool read_only = false;
  nb::object keeper{};
  nb::object lent{};  // a `_frameworks.Lent`, or null
  Dimensions dimensions{};

  /// As memory that `owner` keeps alive.
  [[nodiscard]] Region region(Owner owner, Where where) const;
};

/// Nothing if `object` is not an array. Throws for one that would be misread.
std::optional<Array> array_from(nb::handle object, Where where);

/// Of a buffer, memory or another library's array.
Dimensions dimensions_in(nb::handle object, Where where);

/// So many elements.
struct Size {
  std::size_t count = 0;
  Dimensions dimensions{};
};
/// For an argument that may be a size or contents: whether it is an integer or a tuple.
bool is_size(nb::handle object);
Size size_from(nb::handle object, Where where);

/// Elements in host memory, which last as long as this does.
struct Elements {
  Contents contents;
  nb::object keeper;
  Dimensions dimensions;
};

/// From an array, a list, bytes or text. `element` may be null.
Elements elements_from(nb::handle object, const Type* element, Where where);

}  // namespace holdfast::detail::python
