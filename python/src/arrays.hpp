// Other libraries' arrays, taken in without a copy.
#pragma once

#include <holdfast/detail/contents.hpp>

#include <optional>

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

  /// As memory that `owner` keeps alive.
  [[nodiscard]] Region region(Owner owner, Where where) const;
};

/// Nothing if `object` is not an array. Throws for one that would be misread.
std::optional<Array> array_from(nb::handle object, Where where);

/// For an argument that may be a count or contents.
bool is_count(nb::handle object, Where where);

/// Elements in host memory, which last as long as this does.
struct Elements {
  Contents contents;
  nb::object keeper;
};

/// From an array, a list, bytes or text. `element` may be null.
Elements elements_from(nb::handle object, const Type* element, Where where);

}  // namespace holdfast::detail::python
