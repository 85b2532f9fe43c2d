// What the compiled core needs to know about a C++ type.
#pragma once

#include <holdfast/detail/fields.hpp>

#include <cstddef>
#include <span>
#include <type_traits>

namespace holdfast::detail {

// kernels/include/holdfast_probe.cuh numbers device types the same way.
enum class Kind : unsigned char {
  nothing,
  boolean,
  signed_integer,
  unsigned_integer,
  floating,
  pointer,
  record,
};

struct Type {
  Kind kind = Kind::nothing;
  bool trivial = true;  // may be copied as bytes
  std::size_t size = 0;
  std::size_t alignment = 1;
  const char* (*spelled_in)() = nullptr;  // a function signature that contains the type's name
  unsigned long long fields[2]{};         // of a record; see fields.hpp
  const char* name = nullptr;             // of a type that was made at run time
  const Type* innermost = nullptr;        // of an array: what is left without its bounds
};

template <class T>
const char* spelled_in() {
  return __PRETTY_FUNCTION__;
}

template <class T>
constexpr Kind kind_of() {
  if constexpr (std::is_enum_v<T>) {
    return kind_of<std::underlying_type_t<T>>();
  } else if constexpr (std::is_same_v<T, bool>) {
    return Kind::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    return std::is_signed_v<T> ? Kind::signed_integer : Kind::unsigned_integer;
  } else if constexpr (std::is_floating_point_v<T>) {
    return Kind::floating;
  } else if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return Kind::pointer;
  } else {
    return Kind::record;
  }
}

template <class T, bool>
struct holdfast_kind {  // NOLINT(readability-identifier-naming)
  static constexpr auto holdfast_value = static_cast<unsigned>(kind_of<T>());
};

template <class T>
constexpr const Type* innermost_of();

template <class T>
inline constexpr Type unqualified_type{kind_of<T>(),
                                       std::is_trivially_copyable_v<T>,
                                       sizeof(T),  // NOLINT(bugprone-sizeof-expression)
                                       alignof(T),
                                       &spelled_in<T>,
                                       {holdfast_fields<T, 0>, holdfast_fields<T, 1>},
                                       nullptr,
                                       innermost_of<T>()};
template <>
inline constexpr Type unqualified_type<void>{Kind::nothing, true, 0, 1, &spelled_in<void>};

template <class T>
inline constexpr const Type* type_of = &unqualified_type<std::remove_cv_t<T>>;

template <class T>
constexpr const Type* innermost_of() {
  if constexpr (std::is_array_v<T>) {
    return type_of<std::remove_all_extents_t<T>>;
  } else {
    return nullptr;
  }
}

/// One parameter of a kernel. `pointee` is set for a pointer; of one to rows, it is their element.
struct Parameter {
  Type type{};
  Type pointee{};
  bool points_to_const = false;
};

template <class P>
constexpr Parameter parameter_of() {
  if constexpr (std::is_pointer_v<P>) {
    using Pointee = std::remove_all_extents_t<std::remove_pointer_t<P>>;
    return {*type_of<P>, *type_of<Pointee>, std::is_const_v<Pointee>};
  } else {
    return {*type_of<P>, {}, false};
  }
}

template <class... P>
std::span<const Parameter> parameters_of_kernel() {
  static_assert((!std::is_reference_v<P> && ...),
                "holdfast: a kernel's parameter cannot be a reference");
  static constexpr Parameter all[] = {parameter_of<P>()..., Parameter{}};
  return {all, sizeof...(P)};
}

/// For `static_assert` in a branch that must not be taken.
template <class...>
inline constexpr bool never = false;

}  // namespace holdfast::detail
