// Included with a source, so that the compiler can be asked about types: the lowered name of
// `&holdfast_tag<holdfast_numbers<...>>` spells the numbers out. Every name here starts with
// "holdfast", because the user's -D flags apply to this file too.
#pragma once

#include "holdfast/detail/fields.hpp"

template <class>
__global__ void holdfast_tag() {}

template <unsigned long long...>
struct holdfast_numbers;

// Numbered as holdfast::detail::Kind is; 7 marks a reference.
template <class HoldfastT, bool>
struct holdfast_kind {
  static constexpr unsigned holdfast_value = 6;
};
template <class HoldfastT>
struct holdfast_kind<HoldfastT, true> : holdfast_kind<__underlying_type(HoldfastT)> {};

#define HOLDFAST_KIND(head, type, kind)              \
  template <head>                                    \
  struct holdfast_kind<type, false> {                \
    static constexpr unsigned holdfast_value = kind; \
  };
#define HOLDFAST_INTEGER(type) \
  HOLDFAST_KIND(, type, static_cast<type>(-1) > static_cast<type>(0) ? 3 : 2)
HOLDFAST_KIND(, void, 0)
HOLDFAST_KIND(, bool, 1)
HOLDFAST_INTEGER(char)
HOLDFAST_INTEGER(signed char)
HOLDFAST_INTEGER(unsigned char)
HOLDFAST_INTEGER(wchar_t)
HOLDFAST_INTEGER(char16_t)
HOLDFAST_INTEGER(char32_t)
HOLDFAST_INTEGER(short)
HOLDFAST_INTEGER(unsigned short)
HOLDFAST_INTEGER(int)
HOLDFAST_INTEGER(unsigned)
HOLDFAST_INTEGER(long)
HOLDFAST_INTEGER(unsigned long)
HOLDFAST_INTEGER(long long)
HOLDFAST_INTEGER(unsigned long long)
HOLDFAST_KIND(, float, 4)
HOLDFAST_KIND(, double, 4)
HOLDFAST_KIND(class HoldfastT, HoldfastT*, 5)
HOLDFAST_KIND(class HoldfastT, HoldfastT&, 7)
HOLDFAST_KIND(class HoldfastT, HoldfastT&&, 7)
#undef HOLDFAST_INTEGER
#undef HOLDFAST_KIND

// Size, alignment and fields; void and incomplete types have no size.
template <class HoldfastT, class = void>
struct holdfast_extent {
  static constexpr unsigned long long holdfast_size = 0, holdfast_alignment = 1;
  static constexpr unsigned long long holdfast_head = 0, holdfast_tail = 0;
};
template <class HoldfastT>
struct holdfast_extent<HoldfastT, decltype(void(sizeof(HoldfastT)))> {
  static constexpr unsigned long long holdfast_size = sizeof(HoldfastT);
  static constexpr unsigned long long holdfast_alignment = alignof(HoldfastT);
#if __cplusplus >= 201703L
  static constexpr unsigned long long holdfast_head = holdfast_fields<HoldfastT, 0>;
  static constexpr unsigned long long holdfast_tail = holdfast_fields<HoldfastT, 1>;
#else
  static constexpr unsigned long long holdfast_head = 0, holdfast_tail = 0;
#endif
};

// A type without its qualifiers and array bounds.
template <class HoldfastT>
struct holdfast_element : holdfast_kind<HoldfastT>, holdfast_extent<HoldfastT> {
  static constexpr bool holdfast_const = false;
};
template <class HoldfastT>
struct holdfast_element<const HoldfastT> : holdfast_element<HoldfastT> {
  static constexpr bool holdfast_const = true;
};
template <class HoldfastT>
struct holdfast_element<volatile HoldfastT> : holdfast_element<HoldfastT> {};
template <class HoldfastT>
struct holdfast_element<const volatile HoldfastT> : holdfast_element<const HoldfastT> {};

template <class HoldfastT>
struct holdfast_innermost : holdfast_element<HoldfastT> {};
template <class HoldfastT, decltype(sizeof 0) HoldfastN>
struct holdfast_innermost<HoldfastT[HoldfastN]> : holdfast_innermost<HoldfastT> {};

template <class HoldfastT>
struct holdfast_pointee : holdfast_element<void> {};
template <class HoldfastT>
struct holdfast_pointee<HoldfastT*> : holdfast_innermost<HoldfastT> {};

// The five numbers that describe a type. With `...` for `each`, five runs that describe a pack.
#define HOLDFAST_TYPE(type, each)                                                     \
  type::holdfast_value each, type::holdfast_size each, type::holdfast_alignment each, \
      type::holdfast_head each, type::holdfast_tail each

template <class... HoldfastP>
__device__ auto holdfast_parameters(void (*)(HoldfastP...))
    -> holdfast_numbers<HOLDFAST_TYPE(holdfast_element<HoldfastP>, ...),
                        HOLDFAST_TYPE(holdfast_pointee<HoldfastP>, ...),
                        holdfast_pointee<HoldfastP>::holdfast_const...>*;

template <class... HoldfastP>
__device__ auto holdfast_pointer(void (*)(HoldfastP...)) -> void (*)(HoldfastP...);

template <class HoldfastT>
using holdfast_variable = holdfast_numbers<HOLDFAST_TYPE(holdfast_innermost<HoldfastT>, ),
                                           holdfast_innermost<HoldfastT>::holdfast_const,
                                           holdfast_extent<HoldfastT>::holdfast_size>;
#undef HOLDFAST_TYPE
