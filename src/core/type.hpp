// Naming, comparing and converting values whose types are erased.
#pragma once

#include <holdfast/detail/argument.hpp>
#include <holdfast/detail/contents.hpp>

#include <functional>
#include <optional>
#include <string>

#include "core/error.hpp"

namespace holdfast::detail::core {

/// A type that is known only at run time. It lasts as long as the process, and is the same as a C++
/// type with its name and layout. Throws if no type could have that layout.
const Type* make_type(std::string_view name, Kind kind, std::size_t size, std::size_t alignment,
                      Where where, std::span<const holdfast_field> fields = {});

/// A copy that lasts as long as the process, of a type with an `interned` name.
const Type* lasting(const Type& type);

/// The type as a user would write it.
std::string spell(const Type& type);

/// The fundamental type with this kind and size, or nothing for a record or a pointer.
std::optional<std::string_view> fundamental_name(const Type& type);

/// Whether host and device code would agree on the bytes. Names cannot decide that: NVRTC's
/// `int64_t` is `long long` and the host's is `long`. Of a class in loaded code only the size is
/// known.
inline bool same_layout(const Type& a, const Type& b) {
  return a.size == b.size &&
         (a.kind == b.kind || a.kind == Kind::nothing || b.kind == Kind::nothing);
}

/// Whether two host types are one.
bool same_type(const Type& a, const Type& b);

inline bool is_integer(const Type& type) {
  return type.kind == Kind::signed_integer || type.kind == Kind::unsigned_integer ||
         type.kind == Kind::boolean;
}

/// Holds every integer of every type.
__extension__ using Wide = __int128;

/// Of a value whose type `is_integer`.
Wide whole_number(const Value& value);

/// Whether some value of `from` may stand for a `to`.
bool convertible(const Type& from, const Type& to);

/// Writes `value` as a `to`, which it must be convertible to. False if it does not fit: an integer
/// must keep its value, and a float may round but not overflow.
[[nodiscard]] bool convert(const Value& value, const Type& to, void* out);

/// `value` as an object of the host type `to`. Throws if it cannot be one.
Value converted(Value value, const Type& to, const std::function<std::string()>& what, Where where);

/// Throws if `value` is a pointer other than null.
void refuse_raw_pointer(const Value& value, Where where);

/// A number as text; the type's name for anything else.
std::string show(const Value& value);

/// The size of `count` elements. Throws if no memory is that large, or could hold such elements.
std::size_t checked_bytes(const Type& element, std::size_t count, Where where);

/// `contents` with an owner, and with its NUL if it is text.
detail::Contents owned(const detail::Contents& contents);

constexpr std::size_t round_up(std::size_t size, std::size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

}  // namespace holdfast::detail::core
