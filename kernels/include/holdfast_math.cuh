// Stands in for <math.h>, <float.h> and their C++ forms. NVRTC has the functions built in, but not
// the constants or the names in std.
#pragma once

#ifndef INFINITY
#define INFINITY (__builtin_bit_cast(float, 0x7F800000U))
#endif
#ifndef NAN
#define NAN (__builtin_bit_cast(float, 0x7FC00000U))
#endif
#ifndef HUGE_VAL
#define HUGE_VAL (__builtin_bit_cast(double, 0x7FF0000000000000ULL))
#endif
#ifndef HUGE_VALF
#define HUGE_VALF (__builtin_bit_cast(float, 0x7F800000U))
#endif
#ifndef FLT_MAX
#define FLT_RADIX 2
#define FLT_DIG 6
#define FLT_MANT_DIG 24
#define FLT_EPSILON 1.1920928955078125e-7F
#define FLT_MIN 1.17549435082228750797e-38F
#define FLT_MAX 3.40282346638528859812e38F
#define DBL_DIG 15
#define DBL_MANT_DIG 53
#define DBL_EPSILON 2.22044604925031308085e-16
#define DBL_MIN 2.22507385850720138309e-308
#define DBL_MAX 1.79769313486231570815e308
#endif
#ifndef M_PI
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.434294481903251827651
#define M_LN2 0.693147180559945309417
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.785398163397448309616
#define M_1_PI 0.318309886183790671538
#define M_2_PI 0.636619772367581343076
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.707106781186547524401
#endif

namespace std {
using ::abs, ::fabs, ::fmod, ::remainder, ::fma, ::fmax, ::fmin, ::fdim, ::copysign, ::nextafter;
using ::ceil, ::floor, ::trunc, ::round, ::lround, ::llround, ::rint, ::lrint, ::nearbyint;
using ::erf, ::erfc, ::tgamma, ::lgamma, ::frexp, ::ldexp, ::modf, ::scalbn, ::ilogb, ::logb;
using ::exp, ::exp2, ::expm1, ::log, ::log2, ::log10, ::log1p, ::pow, ::sqrt, ::cbrt, ::hypot;
using ::fabsf, ::fmaxf, ::fminf, ::expf, ::logf, ::powf, ::sqrtf, ::sinf, ::cosf, ::tanhf;
using ::isfinite, ::isinf, ::isnan, ::signbit;
using ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2;
using ::sinh, ::cosh, ::tanh, ::asinh, ::acosh, ::atanh;
}  // namespace std
