// A node's arguments with their types erased.
#pragma once

#include <holdfast/buffer.hpp>
#include <holdfast/detail/owner.hpp>
#include <holdfast/param.hpp>

#include <variant>

namespace holdfast::detail {

/// An immutable object of any type.
struct Value {
  const Type* type = nullptr;
  Owner object{};
};

using Argument = std::variant<Value, Region, ParamHandle, std::shared_ptr<const Derivation>>;

/// The type of value that a plain argument, a param or a derived argument stands for.
template <class A>
struct ArgumentTraits {
  using type = A;
  static constexpr bool varies = false;
};
template <class T>
struct ArgumentTraits<Param<T>> {
  using type = T;
  static constexpr bool varies = true;
};
template <class T>
struct ArgumentTraits<Derived<T>> : ArgumentTraits<Param<T>> {};

template <class A>
using ValueOf = typename ArgumentTraits<A>::type;

template <class T>
Value value_of(T&& value) {
  using Held = std::remove_cvref_t<T>;
  static_assert(!Borrowing<Held>,
                "holdfast: a raw pointer or a view could dangle; pass a buffer, or wrap the "
                "memory with DeviceMemory<T>::adopt or ::borrow (HostMemory<T> on the host)");
  if constexpr (Borrowing<Held>) {
    return {};
  } else {
    return {type_of<Held>, std::make_shared<Held>(std::forward<T>(value))};
  }
}

template <class A>
Argument argument_of(const A& argument) {
  if constexpr (AnyBuffer<A>) {
    return region_of(argument);
  } else if constexpr (std::is_same_v<A, Param<ValueOf<A>>>) {
    return ParamHandle{Internals::inside(argument)};
  } else if constexpr (ArgumentTraits<A>::varies) {
    return argument.derivation;
  } else {
    return value_of(argument);
  }
}

inline Argument device_argument_of(const Mapped& argument) { return argument.region; }

/// An argument that travels to the GPU as bytes.
template <class A>
Argument device_argument_of(const A& argument) {
  static_assert(AnyBuffer<A> || std::is_trivially_copyable_v<ValueOf<A>>,
                "holdfast: a value for the GPU must be trivially copyable; put a container in a "
                "buffer with upload or device_buffer");
  return argument_of(argument);
}

/// A number for a place of type `T`, left as it is so that the core can check that it fits;
/// anything else, converted.
template <class T, class U>
decltype(auto) checked_as(U&& value) {
  using Given = ValueOf<std::remove_cvref_t<U>>;
  static_assert(!(std::is_integral_v<T> && std::is_floating_point_v<Given>),
                "holdfast: a floating-point value does not convert to an integer; round it first");
  if constexpr (std::is_same_v<T, Given> ||
                (std::is_arithmetic_v<T> && std::is_arithmetic_v<Given>)) {
    return std::forward<U>(value);
  } else {
    static_assert(std::is_convertible_v<U, T>, "holdfast: this value has the wrong type");
    return T(std::forward<U>(value));
  }
}

}  // namespace holdfast::detail
