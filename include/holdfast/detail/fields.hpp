// The kinds of number in a class, in order, so that two classes of one size can be told apart.
// The device compilers read this file too, for device code. So it includes nothing, and every name
// starts with "holdfast", out of reach of the user's -D flags.
#pragma once

#if defined(__CUDACC_RTC__) || defined(HOLDFAST_PROBING)
#define HOLDFAST_FUNCTION __device__
#else
#define HOLDFAST_FUNCTION
namespace holdfast::detail {
#endif
// NOLINTBEGIN(readability-identifier-naming)

/// `holdfast_value` is the number of a type's `Kind`. The includer defines it.
template <class HoldfastT, bool = __is_enum(HoldfastT)>
struct holdfast_kind;

enum holdfast_field : unsigned char {
  holdfast_no_field,
  holdfast_int8,  // and the three wider ones
  holdfast_uint8 = holdfast_int8 + 4,
  holdfast_float = holdfast_uint8 + 4,
  holdfast_double,
  holdfast_long_double,
  holdfast_half,
  holdfast_bfloat16,
  holdfast_e4m3,
  holdfast_e5m2,
  holdfast_e8m0,
  holdfast_e2m3,
  holdfast_e3m2,
  holdfast_e2m1,
  holdfast_unknown_field = 31,
};

enum : unsigned char { holdfast_field_bits = 5, holdfast_fields_in_word = 12 };

#if __cplusplus >= 201703L

template <class HoldfastT>
HOLDFAST_FUNCTION constexpr bool holdfast_is_spelled(const char* holdfast_part) {
  for (const char* holdfast_at = __PRETTY_FUNCTION__; *holdfast_at != 0; ++holdfast_at) {
    int holdfast_i = 0;
    while (holdfast_at[holdfast_i] == holdfast_part[holdfast_i]) {
      if (holdfast_part[++holdfast_i] == 0) return true;
    }
  }
  return false;
}

// CUDA's small formats go by name, since their headers may be absent.
template <class HoldfastT>
HOLDFAST_FUNCTION constexpr unsigned holdfast_field_of() {
  constexpr unsigned holdfast_sort = holdfast_kind<HoldfastT>::holdfast_value;
  constexpr auto holdfast_size = sizeof(HoldfastT);  // NOLINT(bugprone-sizeof-expression)
  if constexpr (holdfast_sort == 4) {
    return holdfast_size == 4   ? holdfast_float
           : holdfast_size == 8 ? holdfast_double
           : holdfast_size == 2 ? holdfast_half
                                : holdfast_long_double;
  } else if constexpr (holdfast_sort <= 5 && holdfast_size <= 8) {
    return (holdfast_sort == 2 ? holdfast_int8 : holdfast_uint8) +
           (holdfast_size == 8 ? 3U : unsigned{holdfast_size / 2});
  } else {
    return holdfast_is_spelled<HoldfastT>("= __half")          ? holdfast_half
           : holdfast_is_spelled<HoldfastT>("= __nv_bfloat16") ? holdfast_bfloat16
           : !holdfast_is_spelled<HoldfastT>("= __nv_fp")      ? holdfast_unknown_field
           : holdfast_is_spelled<HoldfastT>("_e4m3")           ? holdfast_e4m3
           : holdfast_is_spelled<HoldfastT>("_e5m2")           ? holdfast_e5m2
           : holdfast_is_spelled<HoldfastT>("_e8m0")           ? holdfast_e8m0
           : holdfast_is_spelled<HoldfastT>("_e2m3")           ? holdfast_e2m3
           : holdfast_is_spelled<HoldfastT>("_e3m2")           ? holdfast_e3m2
           : holdfast_is_spelled<HoldfastT>("_e2m1")           ? holdfast_e2m1
                                                               : holdfast_unknown_field;
  }
}

template <class HoldfastT>
constexpr unsigned holdfast_field_code = holdfast_field_of<HoldfastT>();

template <class HoldfastT>
constexpr bool holdfast_has_fields = __is_aggregate(HoldfastT) && !__is_union(HoldfastT) &&
                                     holdfast_field_code<HoldfastT> == holdfast_unknown_field;

/// Converts to a field whose code has these bits. It converts to no struct, so an initialiser list
/// of these goes on into nested structs and arrays.
template <unsigned HoldfastBits>
struct holdfast_stand_in {
  template <class HoldfastT, class = decltype(sizeof(HoldfastT)),
            class = char[!holdfast_has_fields<HoldfastT> &&
                         (holdfast_field_code<HoldfastT> & HoldfastBits) == HoldfastBits]>
  HOLDFAST_FUNCTION operator HoldfastT() const;
};

template <class, class HoldfastT, unsigned... HoldfastBits>
constexpr bool holdfast_takes = false;
template <class HoldfastT, unsigned... HoldfastBits>
constexpr bool holdfast_takes<decltype(void(HoldfastT{holdfast_stand_in<HoldfastBits>()...})),
                              HoldfastT, HoldfastBits...> = true;

/// The codes of the fields that follow those `HoldfastPassed`, as far as they are in that word.
template <class HoldfastT, unsigned HoldfastWord, unsigned... HoldfastPassed>
HOLDFAST_FUNCTION constexpr unsigned long long holdfast_later_fields() {
  constexpr auto holdfast_word = sizeof...(HoldfastPassed) / holdfast_fields_in_word;
  if constexpr (holdfast_word > HoldfastWord ||
                !holdfast_takes<void, HoldfastT, HoldfastPassed..., 0>) {
    return 0;
  } else if constexpr (holdfast_word < HoldfastWord) {
    return holdfast_later_fields<HoldfastT, HoldfastWord, HoldfastPassed..., 0>();
  } else {
    return holdfast_later_fields<HoldfastT, HoldfastWord, HoldfastPassed..., 0>()
               << holdfast_field_bits |
           (holdfast_takes<void, HoldfastT, HoldfastPassed..., 1> ? 1U : 0U) |
           (holdfast_takes<void, HoldfastT, HoldfastPassed..., 2> ? 2U : 0U) |
           (holdfast_takes<void, HoldfastT, HoldfastPassed..., 4> ? 4U : 0U) |
           (holdfast_takes<void, HoldfastT, HoldfastPassed..., 8> ? 8U : 0U) |
           (holdfast_takes<void, HoldfastT, HoldfastPassed..., 16> ? 16U : 0U);
  }
}

template <class HoldfastT, unsigned HoldfastWord>
HOLDFAST_FUNCTION constexpr unsigned long long holdfast_fields_of() {
  // Each try initialises the rest of the object, which is slow for a huge one.
  if constexpr (!__is_class(HoldfastT) || sizeof(HoldfastT) > 4096) {  // NOLINT(*-sizeof-*)
    return 0;
  } else if constexpr (__is_trivially_copyable(HoldfastT) && holdfast_has_fields<HoldfastT>) {
    return holdfast_later_fields<HoldfastT, HoldfastWord>();
  } else {
    return HoldfastWord == 0 ? holdfast_field_code<HoldfastT> : 0;
  }
}

/// Twelve fields of a class, the first in the lowest bits.
template <class HoldfastT, unsigned HoldfastWord>
constexpr unsigned long long holdfast_fields = holdfast_fields_of<HoldfastT, HoldfastWord>();

#endif

// NOLINTEND(readability-identifier-naming)
#if !defined(__CUDACC_RTC__) && !defined(HOLDFAST_PROBING)
}  // namespace holdfast::detail
#endif
#undef HOLDFAST_FUNCTION
