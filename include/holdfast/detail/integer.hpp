// Sizes that change: params, what is derived from them, and arithmetic on those.
#pragma once

#include <holdfast/detail/handle.hpp>

#include <concepts>

namespace holdfast {
template <class T>
class Param;
}

namespace holdfast::detail {

struct Derivation;
template <class T>
struct Derived;

template <class T>
concept Whole = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= sizeof(std::uint64_t);

/// A plain integer, an integer param or a derived integer.
struct Integer {
  template <Whole T>
  Integer(T number, Where call = Where::current())
      : bits(static_cast<std::uint64_t>(+number)), is_signed(std::is_signed_v<T>), where(call) {}
  template <Whole T>
  Integer(const Param<T>& number, Where call = Where::current())
      : param(Internals::inside(number)), varies(true), where(call) {}
  template <Whole T>
  Integer(const Derived<T>& number, Where call = Where::current())
      : derivation(number.derivation), varies(true), where(call) {}

  std::uint64_t bits = 0;
  bool is_signed = false;
  Handle param{};
  std::shared_ptr<const Derivation> derivation{};
  bool varies = false;
  Where where;
};

/// A base that brings these operators, by ADL alone. Each result is exact; division truncates. One
/// that overflows, or divides by zero, throws `GraphError` at `launch`.
struct Calculable {
  friend Derived<std::int64_t> operator+(const Integer& a, const Integer& b);
  friend Derived<std::int64_t> operator-(const Integer& a, const Integer& b);
  friend Derived<std::int64_t> operator*(const Integer& a, const Integer& b);
  friend Derived<std::int64_t> operator/(const Integer& a, const Integer& b);
  friend Derived<std::int64_t> operator%(const Integer& a, const Integer& b);
};

/// What `derive` returns, and arithmetic on params.
template <class T>
struct Derived : Calculable {
  Derived() = default;
  explicit Derived(std::shared_ptr<const Derivation> from) : derivation(std::move(from)) {}
  std::shared_ptr<const Derivation> derivation;
};

Region window(const Region& region, const Integer& offset, const Integer& count, Where where);
Derived<std::int64_t> length_of(const Region& region);

}  // namespace holdfast::detail
