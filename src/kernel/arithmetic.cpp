#include "kernel/arithmetic.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "ptx/syntax.hpp"

namespace holdfast::detail::kernel {
namespace {

// Opcodes without their types.
constexpr std::pair<std::string_view, Verb> verbs[] = {{"mov", Verb::move},
                                                       {"cvta.global", Verb::move},
                                                       {"cvta.to.global", Verb::move},
                                                       {"cvt", Verb::convert},
                                                       {"neg", Verb::negate},
                                                       {"abs", Verb::absolute},
                                                       {"not", Verb::invert},
                                                       {"add", Verb::add},
                                                       {"sub", Verb::subtract},
                                                       {"mul.lo", Verb::multiply},
                                                       {"mul.hi", Verb::multiply},
                                                       {"mul.wide", Verb::multiply},
                                                       {"div", Verb::divide},
                                                       {"rem", Verb::remainder},
                                                       {"min", Verb::minimum},
                                                       {"max", Verb::maximum},
                                                       {"and", Verb::both},
                                                       {"or", Verb::either},
                                                       {"xor", Verb::differ},
                                                       {"shl", Verb::shift_left},
                                                       {"shr", Verb::shift_right},
                                                       {"setp.eq", Verb::equal},
                                                       {"setp.ne", Verb::unequal},
                                                       {"setp.lt", Verb::less},
                                                       {"setp.le", Verb::at_most},
                                                       {"setp.gt", Verb::greater},
                                                       {"setp.ge", Verb::at_least},
                                                       {"setp.lo", Verb::less},
                                                       {"setp.ls", Verb::at_most},
                                                       {"setp.hi", Verb::greater},
                                                       {"setp.hs", Verb::at_least},
                                                       {"mad.lo", Verb::multiply_add},
                                                       {"mad.hi", Verb::multiply_add},
                                                       {"mad.wide", Verb::multiply_add},
                                                       {"selp", Verb::select},
                                                       {"bfe", Verb::extract},
                                                       {"bfi", Verb::insert}};

IntegerType take_type(std::string_view& opcode) {
  const std::string_view name = opcode.substr(std::min(opcode.rfind('.'), opcode.size()));
  opcode.remove_suffix(name.size());
  if (name == ".pred") return {1};
  const std::size_t bytes = ptx::size_of(name);
  if (bytes == 0 || bytes > 8 || name.find('f') != std::string_view::npos) return {};
  return {static_cast<unsigned>(8 * bytes), name[1] == 's'};
}

std::uint64_t low_bits(std::uint64_t count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

std::uint64_t product(const Arithmetic& arithmetic, std::uint64_t a, std::uint64_t b) {
  if (!arithmetic.takes_high_half) return a * b;
  __extension__ using Twice = unsigned __int128;
  const auto widened = [&](std::uint64_t x) {
    return arithmetic.type.is_signed ? static_cast<Twice>(static_cast<std::int64_t>(x)) : Twice{x};
  };
  return static_cast<std::uint64_t>(widened(a) * widened(b) >> arithmetic.type.bits);
}

std::optional<std::uint64_t> unwrapped(const Arithmetic& arithmetic,
                                       const std::array<std::uint64_t, 4>& in) {
  using enum Verb;
  const IntegerType type = arithmetic.type;
  const std::uint64_t a = type.of(in[0]);
  const std::uint64_t b = type.of(in[1]);
  const auto as_signed = [](std::uint64_t x) { return static_cast<std::int64_t>(x); };
  const auto is_less = [&](std::uint64_t x, std::uint64_t y) {
    return type.is_signed ? as_signed(x) < as_signed(y) : x < y;
  };
  const auto shift = static_cast<std::uint32_t>(in[1]);
  switch (arithmetic.verb) {
    case unknown:
      return std::nullopt;
    case move:
    case convert:
      return a;
    case negate:
      return 0 - a;
    case absolute:
      return is_less(a, 0) ? 0 - a : a;
    case invert:
      return ~a;
    case add:
      return a + b;
    case subtract:
      return a - b;
    case multiply:
      return product(arithmetic, a, b);
    case multiply_add:
      return product(arithmetic, a, b) + in[2];
    case divide:
    case remainder:
      if (b == 0 || is_less(b, 0)) return std::nullopt;
      if (!type.is_signed) return arithmetic.verb == divide ? a / b : a % b;
      return arithmetic.verb == divide ? as_signed(a) / as_signed(b) : as_signed(a) % as_signed(b);
    case minimum:
      return is_less(a, b) ? a : b;
    case maximum:
      return is_less(a, b) ? b : a;
    case both:
      return a & b;
    case either:
      return a | b;
    case differ:
      return a ^ b;
    case shift_left:
      return shift >= type.bits ? 0 : a << shift;
    case shift_right:
      if (type.is_signed) return as_signed(a) >> std::min(shift, 63U);
      return shift >= type.bits ? 0 : a >> shift;
    case equal:
      return a == b;
    case unequal:
      return a != b;
    case less:
      return is_less(a, b);
    case at_most:
      return !is_less(b, a);
    case greater:
      return is_less(b, a);
    case at_least:
      return !is_less(a, b);
    case select:
      return (in[2] & 1U) != 0 ? a : b;
    case extract:
      if (in[1] >= type.bits || in[2] == 0 || in[2] > type.bits - in[1]) return std::nullopt;
      return IntegerType{static_cast<unsigned>(in[2]), type.is_signed}.of(a >> in[1]);
    case insert:
      if (in[2] >= type.bits || in[3] > type.bits) return std::nullopt;
      return (b & ~(low_bits(in[3]) << in[2])) | (a & low_bits(in[3])) << in[2];
  }
  return std::nullopt;
}

}  // namespace

Arithmetic arithmetic_of(std::string_view opcode) {
  Arithmetic arithmetic{.type = take_type(opcode)};
  arithmetic.result = opcode.starts_with("cvt.")    ? take_type(opcode)
                      : opcode.starts_with("setp.") ? IntegerType{1}
                                                    : arithmetic.type;
  if (opcode.ends_with(".wide")) arithmetic.result.bits *= 2;
  arithmetic.takes_high_half = opcode.ends_with(".hi");
  const auto* found = std::ranges::find(verbs, opcode, &std::pair<std::string_view, Verb>::first);
  if (found != std::end(verbs) && arithmetic.type.bits != 0 && arithmetic.result.bits != 0)
    arithmetic.verb = found->second;
  return arithmetic;
}

std::size_t inputs_of(Verb verb) {
  return verb < Verb::add ? 1 : verb < Verb::multiply_add ? 2 : verb < Verb::insert ? 3 : 4;
}

std::optional<std::uint64_t> evaluate(const Arithmetic& arithmetic,
                                      const std::array<std::uint64_t, 4>& inputs) {
  const std::optional<std::uint64_t> value = unwrapped(arithmetic, inputs);
  return value ? std::optional(arithmetic.result.of(*value)) : std::nullopt;
}

}  // namespace holdfast::detail::kernel
