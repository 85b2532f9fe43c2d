// Stands in for <stdint.h> and <limits.h> before C++17, where CCCL's cannot be used.
#pragma once

#define HOLDFAST_INTEGERS(name, type) \
  typedef signed type name;           \
  typedef unsigned type u##name;      \
  namespace std {                     \
  using ::name;                       \
  using ::u##name;                    \
  }
HOLDFAST_INTEGERS(int8_t, char)
HOLDFAST_INTEGERS(int16_t, short)
HOLDFAST_INTEGERS(int32_t, int)
HOLDFAST_INTEGERS(int64_t, long long)
HOLDFAST_INTEGERS(intptr_t, long long)
HOLDFAST_INTEGERS(intmax_t, long long)
#undef HOLDFAST_INTEGERS

#ifndef INT_MAX
#define CHAR_BIT 8
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-INT_MAX - 1)
#define INT_MAX 0x7FFFFFFF
#define UINT_MAX 0xFFFFFFFFU
#define LONG_MIN (-LONG_MAX - 1)
#define LONG_MAX 0x7FFFFFFFFFFFFFFFL
#define ULONG_MAX 0xFFFFFFFFFFFFFFFFUL
#define LLONG_MIN (-LLONG_MAX - 1)
#define LLONG_MAX 0x7FFFFFFFFFFFFFFFLL
#define ULLONG_MAX 0xFFFFFFFFFFFFFFFFULL
#endif
#ifndef INT32_MAX
#define INT8_MIN SCHAR_MIN
#define INT8_MAX SCHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT64_MIN LLONG_MIN
#define INT64_MAX LLONG_MAX
#define UINT64_MAX ULLONG_MAX
#define SIZE_MAX ULONG_MAX
#endif
