#include "ptx/floats.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ptx/arithmetic.hpp"

namespace holdfast::detail::ptx {
namespace {

bool is_float(std::string_view type) { return type == ".f32" || type == ".f64"; }

std::string_view last_modifier(std::string_view opcode) {
  return opcode.substr(std::min(opcode.rfind('.'), opcode.size()));
}

double number_in(std::uint64_t bits, std::string_view type) {
  if (type == ".f32") return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (type == ".f64") return std::bit_cast<double>(bits);
  const IntegerType integer{static_cast<unsigned>(8 * size_of(type)), type[1] == 's'};
  return integer.is_signed ? static_cast<double>(static_cast<std::int64_t>(integer.of(bits)))
                           : static_cast<double>(integer.of(bits));
}

std::optional<std::uint64_t> converted(const Instruction& cvt, std::uint64_t bits) {
  const std::string_view from = last_modifier(cvt.opcode);
  const std::string_view to =
      last_modifier(std::string_view(cvt.opcode).substr(0, cvt.opcode.size() - from.size()));
  const auto is_known = [](std::string_view type) {
    return is_float(type) ||
           (size_of(type) > 0 && size_of(type) <= 8 && type.find('f') == type.npos);
  };
  if (!is_known(from) || !is_known(to) || (!is_float(from) && !is_float(to))) return std::nullopt;
  double number = number_in(bits, from);
  number = cvt.has(".rzi")   ? std::trunc(number)
           : cvt.has(".rmi") ? std::floor(number)
           : cvt.has(".rpi") ? std::ceil(number)
           : cvt.has(".rni") ? std::nearbyint(number)
                             : number;
  if (is_float(to))
    return float_bits(cvt.has(".sat") ? std::clamp(number, 0.0, 1.0) : number, size_of(to));
  const bool fits = size_of(to) >= 4 && number < 0x1p31 && number >= (to[1] == 's' ? -0x1p31 : 0);
  return fits ? std::optional<std::uint64_t>(static_cast<std::int64_t>(number)) : std::nullopt;
}

std::optional<std::uint64_t> compared(const Instruction& setp, double a, double b) {
  if (std::isunordered(a, b) || setp.operands.size() != 3) return std::nullopt;
  const std::pair<std::string_view, bool> answers[] = {{"setp.eq", a == b}, {"setp.ne", a != b},
                                                       {"setp.lt", a < b},  {"setp.le", a <= b},
                                                       {"setp.gt", a > b},  {"setp.ge", a >= b}};
  for (const auto& [start, holds] : answers) {
    if (setp.opcode.starts_with(start)) return holds ? 1 : 0;
  }
  return std::nullopt;
}

}  // namespace

std::uint64_t float_bits(double number, std::size_t bytes) {
  return bytes == 8 ? std::bit_cast<std::uint64_t>(number)
                    : std::bit_cast<std::uint32_t>(static_cast<float>(number));
}

std::optional<std::uint64_t> float_in(std::string_view literal) {
  if (!literal.starts_with('0') || literal.find_first_of("fFdD") != 1) return std::nullopt;
  return integer_in("0x" + std::string(literal.substr(2)));
}

std::optional<std::uint64_t> estimate(const Instruction& instruction,
                                      const std::array<std::uint64_t, 4>& inputs) {
  const std::string_view root = instruction.root();
  const std::string_view type = last_modifier(instruction.opcode);
  if (root == "cvt") return converted(instruction, inputs[0]);
  if (!is_float(type) || instruction.has(".sat")) return std::nullopt;
  if (root == "mov") return inputs[0];
  if (root == "selp") return inputs[(inputs[2] & 1U) != 0 ? 0 : 1];
  const double a = number_in(inputs[0], type);
  const double b = number_in(inputs[1], type);
  if (root == "setp") return compared(instruction, a, b);
  const std::pair<std::string_view, double> answers[] = {
      {"add", a + b},
      {"sub", a - b},
      {"mul", a * b},
      {"fma", std::fma(a, b, number_in(inputs[2], type))},
      {"div", a / b},
      {"rcp", 1 / a},
      {"neg", -a},
      {"abs", std::abs(a)},
      {"min", std::fmin(a, b)},
      {"max", std::fmax(a, b)},
      {"sqrt", std::sqrt(a)},
      {"rsqrt", 1 / std::sqrt(a)},
      {"ex2", std::exp2(a)},
      {"lg2", std::log2(a)}};
  const auto* found = std::ranges::find(answers, root, &std::pair<std::string_view, double>::first);
  if (found == std::end(answers) || !(std::abs(found->second) < 1e30)) return std::nullopt;
  return float_bits(found->second, size_of(type));
}

}  // namespace holdfast::detail::ptx
