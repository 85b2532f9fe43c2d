#include "analysis/interpreter/compute.hpp"

#include <bit>
#include <cfenv>
#include <cmath>

namespace holdfast::detail::analysis {
namespace {

using kernel::DataType;
using kernel::IntegerType;

IntegerType integer_of(DataType type) {
  return {8U * type.bytes, type.kind == DataType::Kind::signed_integer};
}

template <class Float>
Float flushed(Float x, bool flushes) {
  return flushes && std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(Float{0}, x) : x;
}

template <class Float>
Float float_of(std::uint64_t bits, bool flushes) {
  if constexpr (sizeof(Float) == 4)
    return flushed(std::bit_cast<float>(static_cast<std::uint32_t>(bits)), flushes);
  else
    return flushed(std::bit_cast<double>(bits), flushes);
}

/// The work must read its inputs from volatile objects, lest it be done before the mode is set.
template <class Float>
std::uint64_t rounded(const Opcode& opcode, const auto& work) {
  const int mode = opcode.has("rz")   ? FE_TOWARDZERO
                   : opcode.has("rm") ? FE_DOWNWARD
                   : opcode.has("rp") ? FE_UPWARD
                                      : FE_TONEAREST;
  if (mode != FE_TONEAREST) std::fesetround(mode);
  const volatile Float made = work();
  if (mode != FE_TONEAREST) std::fesetround(FE_TONEAREST);
  Float result = flushed<Float>(made, opcode.has("ftz"));
  if (opcode.has("sat")) result = result > 0 ? std::min<Float>(result, 1) : 0;
  if constexpr (sizeof(Float) == 4)
    return std::isnan(result) ? 0x7FFFFFFF : std::bit_cast<std::uint32_t>(result);
  else
    return std::bit_cast<std::uint64_t>(result);
}

template <class Float>
Float extreme(Float a, Float b, bool wants_least) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) ? b : a;
  return (a < b || (a == b && std::signbit(a))) == wants_least ? a : b;
}

template <class Float>
Word on_floats(const Opcode& opcode, const Inputs& in) {
  const bool flushes = opcode.has("ftz");
  const volatile Float a = float_of<Float>(in[0], flushes), b = float_of<Float>(in[1], flushes),
                       c = float_of<Float>(in[2], flushes);
  bool is_known = true;
  const std::uint64_t bits = rounded<Float>(opcode, [&]() -> Float {
    switch (opcode.op) {
        // clang-format off
      case Op::add: return a + b;
      case Op::sub: return a - b;
      case Op::mul: return a * b;
      case Op::mad:
      case Op::fma: return std::fma(Float(a), Float(b), Float(c));
      case Op::div: return a / b;
      case Op::rcp: return 1 / a;
      case Op::neg: return -a;
      case Op::abs: return std::abs(a);
      case Op::copysign: return std::copysign(Float(b), Float(a));
      case Op::min:
      case Op::max: return extreme<Float>(a, b, opcode.op == Op::min);
      case Op::sqrt: return std::sqrt(a);
      case Op::rsqrt: return 1 / std::sqrt(a);
      case Op::ex2: return std::exp2(a);
      case Op::lg2: return std::log2(a);
      case Op::sin: return std::sin(a);
      case Op::cos: return std::cos(a);
      case Op::tanh: return std::tanh(a);
      default: return is_known = false;
        // clang-format on
    }
  });
  return is_known ? Word(bits) : std::nullopt;
}

Word converted(const Opcode& opcode, std::uint64_t bits) {
  const DataType from = opcode.type, to = opcode.first_type;
  if ((!from.is_float() && !from.is_integer()) || (!to.is_float() && !to.is_integer()))
    return std::nullopt;
  // Holds any integer or double.
  const std::uint64_t whole = from.is_float() ? 0 : integer_of(from).of(bits);
  long double exact =
      from.is_float()
          ? (from.bytes == 4 ? float_of<float>(bits, opcode.has("ftz")) : float_in(bits, 8))
      : integer_of(from).is_signed ? static_cast<long double>(static_cast<std::int64_t>(whole))
                                   : static_cast<long double>(whole);
  exact = opcode.has("rzi")   ? std::trunc(exact)
          : opcode.has("rmi") ? std::floor(exact)
          : opcode.has("rpi") ? std::ceil(exact)
          : opcode.has("rni") ? std::nearbyint(exact)
                              : exact;
  const volatile long double number = exact;
  if (to.is_float()) {
    return to.bytes == 4 ? rounded<float>(opcode, [&] { return static_cast<float>(number); })
                         : rounded<double>(opcode, [&] { return static_cast<double>(number); });
  }
  const auto [width, is_signed] = integer_of(to);
  if (std::isnan(exact))
    return from.bytes == 4 && to.bytes <= 4 ? 0 : std::uint64_t{1} << (width - 1);
  const long double end = std::ldexp(1.0L, static_cast<int>(width - (is_signed ? 1 : 0)));
  exact = std::clamp(exact, is_signed ? -end : 0, end - 1);
  return is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(exact))
                   : static_cast<std::uint64_t>(exact);
}

Word with_carry(const Opcode& opcode, const Inputs& in, std::optional<bool>& carry) {
  __extension__ using Twice = unsigned __int128;
  const IntegerType type = integer_of(opcode.type), bits{type.bits};
  const bool takes_carry = opcode.is_any({Op::addc, Op::subc, Op::madc});
  if (takes_carry && !carry) return std::nullopt;
  const unsigned taken = takes_carry && *carry ? 1 : 0;
  const bool multiplies = opcode.is_any({Op::mad, Op::madc});
  const Twice first = bits.of(
      multiplies ? *kernel::evaluate({kernel::Verb::multiply, type, type, opcode.has("hi")}, in)
                 : in[0]);
  const Twice second = bits.of(in[multiplies ? 2 : 1]);
  const Twice whole =
      opcode.is_any({Op::sub, Op::subc}) ? first - second - taken : first + second + taken;
  if (opcode.has("cc")) carry = whole >> type.bits != 0;
  return static_cast<std::uint64_t>(whole);
}

/// Those that addresses are not made of.
Word on_bits(const Opcode& opcode, const Inputs& in) {
  const IntegerType type = integer_of(opcode.type);
  const std::uint64_t a = IntegerType{type.bits}.of(in[0]);
  const std::uint64_t pair = in[1] << 32U | (in[0] & 0xFFFFFFFF);
  const auto as_signed = [&](std::uint64_t x) { return static_cast<std::int64_t>(type.of(x)); };
  std::uint64_t made = 0;
  switch (opcode.op) {
    case Op::popc:
      return std::popcount(a);
    case Op::clz:
      return type.bits - static_cast<unsigned>(std::bit_width(a));
    case Op::bfind:
      made = static_cast<unsigned>(
          std::bit_width(type.is_signed && as_signed(a) < 0 ? ~type.of(a) : a));
      return made == 0 ? ~made : opcode.has("shiftamt") ? type.bits - made : made - 1;
    case Op::brev:
      for (unsigned i = 0; i < type.bits; ++i) made = made << 1U | (a >> i & 1U);
      return made;
    case Op::lop3:
      for (unsigned row = 0; row < 8; ++row) {
        if ((in[3] >> row & 1U) != 0)
          made |= ((row & 4U) != 0 ? in[0] : ~in[0]) & ((row & 2U) != 0 ? in[1] : ~in[1]) &
                  ((row & 1U) != 0 ? in[2] : ~in[2]);
      }
      return made;
    case Op::prmt:
      for (unsigned i = 0; i < 4; ++i) {
        const std::uint64_t choice = in[2] >> (4 * i), byte = pair >> (8 * (choice & 7U)) & 0xFFU;
        made |= ((choice & 8U) == 0 ? byte : byte >= 0x80 ? 0xFFU : 0U) << (8 * i);
      }
      return made;
    case Op::shf:
      made = opcode.has("clamp") ? std::min<std::uint64_t>(in[2] & 0xFFFFFFFF, 32) : in[2] & 31U;
      return opcode.has("l") ? pair << made >> 32U : pair >> made;
    case Op::div:
      return type.is_signed && as_signed(in[1]) < 0 && as_signed(a) != INT64_MIN
                 ? Word(as_signed(a) / as_signed(in[1]))
                 : std::nullopt;
    default:
      return std::nullopt;
  }
}

}  // namespace

std::uint64_t float_bits(double number, std::size_t bytes) {
  return bytes == 8 ? std::bit_cast<std::uint64_t>(number)
                    : std::bit_cast<std::uint32_t>(static_cast<float>(number));
}

double float_in(std::uint64_t bits, std::size_t bytes) {
  return bytes == 8 ? float_of<double>(bits, false) : float_of<float>(bits, false);
}

Word compute(const Opcode& opcode, const Inputs& inputs, std::optional<bool>& carry) {
  if (opcode.arithmetic.verb != kernel::Verb::unknown) {
    if (const Word exact = evaluate(opcode.arithmetic, inputs)) return exact;
  }
  if (opcode.has_other_modifier) return std::nullopt;
  if (opcode.op == Op::mov) return inputs[0];
  if (opcode.op == Op::cvt) return converted(opcode, inputs[0]);
  if (opcode.type.is_float())
    return opcode.type.bytes == 4 ? on_floats<float>(opcode, inputs)
                                  : on_floats<double>(opcode, inputs);
  if (!opcode.type.is_integer() || opcode.type.bytes > 8) return std::nullopt;
  return opcode.is_pure() ? on_bits(opcode, inputs) : with_carry(opcode, inputs, carry);
}

std::optional<bool> compare(const Opcode& opcode, std::uint64_t a, std::uint64_t b) {
  std::partial_ordering order = std::partial_ordering::unordered;
  if (opcode.type.is_float()) {
    const bool flushes = opcode.has("ftz");
    order = opcode.type.bytes == 4 ? float_of<float>(a, flushes) <=> float_of<float>(b, flushes)
                                   : float_in(a, 8) <=> float_in(b, 8);
  } else if (const IntegerType type = integer_of(opcode.type);
             opcode.type.is_integer() && type.bits <= 64) {
    order = type.is_signed
                ? static_cast<std::int64_t>(type.of(a)) <=> static_cast<std::int64_t>(type.of(b))
                : type.of(a) <=> type.of(b);
  } else {
    return std::nullopt;
  }
  if (std::is_lt(order))
    return opcode.has_any({"lt", "le", "ne", "lo", "ls", "ltu", "leu", "neu", "num"});
  if (std::is_gt(order))
    return opcode.has_any({"gt", "ge", "ne", "hi", "hs", "gtu", "geu", "neu", "num"});
  if (std::is_eq(order))
    return opcode.has_any({"eq", "le", "ge", "ls", "hs", "equ", "leu", "geu", "num"});
  return opcode.has_any({"equ", "neu", "ltu", "leu", "gtu", "geu", "nan"});
}

Word combine(const Opcode& opcode, std::uint64_t old, std::uint64_t first, std::uint64_t second) {
  if (opcode.type.is_float() && opcode.has("add")) {
    static const std::array<Opcode, 3> sums{"add.f64", "add.f32",
                                            "add.ftz.f32"};  // global memory flushes
    std::optional<bool> no_carry;
    return compute(sums.at(opcode.type.bytes == 8 ? 0
                           : opcode.has("shared") ? 1
                                                  : 2),
                   {old, first}, no_carry);
  }
  if (!opcode.type.is_integer() || opcode.type.bytes > 8) return std::nullopt;
  const IntegerType type = integer_of(opcode.type);
  old = type.of(old), first = type.of(first);
  if (opcode.has("exch")) return first;
  if (opcode.has("cas")) return old == first ? second : old;
  if (opcode.has("inc")) return old >= first ? 0 : old + 1;
  if (opcode.has("dec")) return old == 0 || old > first ? first : old - 1;
  using enum kernel::Verb;
  const kernel::Verb verb = opcode.has("add")   ? add
                            : opcode.has("min") ? minimum
                            : opcode.has("max") ? maximum
                            : opcode.has("and") ? both
                            : opcode.has("or")  ? either
                            : opcode.has("xor") ? differ
                                                : unknown;
  return kernel::evaluate({verb, type, type}, {old, first});
}

}  // namespace holdfast::detail::analysis
