// Finds the type of number that a lambda takes for each argument. A stand-in converts only to the
// types whose code has some bit, so the calls that are valid spell the code out.
#pragma once

#include "holdfast_probe.cuh"

namespace holdfast {

// As in fields.hpp, but for `bool`.
template <class T>
inline constexpr unsigned taken_code = holdfast_field_code<T>;
template <>
inline constexpr unsigned taken_code<bool> = 30;
template <class T>
inline constexpr unsigned taken_code<const T> = taken_code<T>;

template <unsigned Bit>
struct Taken {
  template <class T>
    requires(taken_code<T> != holdfast_unknown_field && (taken_code<T> & Bit) != 0)
  __device__ operator T() const;
};

}  // namespace holdfast
