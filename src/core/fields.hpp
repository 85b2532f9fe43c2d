// Classes of one size pass for each other. Their fields can show that they should not.
#pragma once

#include <vector>

#include "core/type.hpp"

namespace holdfast::detail::core {

/// The first of its numbers, up to one that cannot be told.
std::vector<holdfast_field> known_fields(const Type& type);

/// Whether it is, or is known to hold, a `long double`. Device code takes one for a `double`.
bool has_long_double(const Type& type);

/// Whether device code that takes the bytes of a `host` for a `device` surely reads other numbers.
/// Looks at the first 24 fields, up to one that is private or a union.
bool is_misread(const Type& host, const Type& device);

/// Whether a class may have a pointer among its fields, which look like unsigned integers.
bool may_hold_pointer(const Type& type);

/// The offsets of the fields of a class that could be pointers, if it is laid out as a flat list.
std::vector<std::size_t> places_for_pointers(const Type& type);

/// Whether every value of `from` is one of `to`. True unless both are numbers, CUDA's small floats
/// among them.
bool keeps_every_value(const Type& from, const Type& to);

/// `name` with the type's fields, unless it is a number itself: "Pair {float, int}".
std::string with_fields(std::string_view name, const Type& type);

}  // namespace holdfast::detail::core
