// The integer instructions that addresses and guards are made of.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace holdfast::detail::kernel {

enum class Verb : std::uint8_t {
  unknown,
  move,
  convert,
  negate,
  absolute,
  invert,
  add,
  subtract,
  multiply,
  divide,
  remainder,
  minimum,
  maximum,
  both,
  either,
  differ,
  shift_left,
  shift_right,
  equal,
  unequal,
  less,
  at_most,
  greater,
  at_least,
  multiply_add,
  select,
  extract,
  insert,
};

struct IntegerType {
  unsigned bits = 0;
  bool is_signed = false;

  /// The low bits of `value`, widened as this type is.
  [[nodiscard]] std::uint64_t of(std::uint64_t value) const {
    if (bits >= 64) return value;
    const std::uint64_t sign = is_signed ? std::uint64_t{1} << (bits - 1) : 0;
    return ((value & ((std::uint64_t{1} << bits) - 1)) ^ sign) - sign;
  }
};

struct Arithmetic {
  Verb verb = Verb::unknown;
  IntegerType type{};    // of the inputs; no bits unless the opcode ends in an integer type
  IntegerType result{};  // wider for `.wide`, and one bit for a comparison
  bool takes_high_half = false;
};

/// The verb is unknown if any part of the opcode is.
Arithmetic arithmetic_of(std::string_view opcode);

std::size_t inputs_of(Verb verb);

/// Nothing where PTX does not say, as for a division by zero.
std::optional<std::uint64_t> evaluate(const Arithmetic& arithmetic,
                                      const std::array<std::uint64_t, 4>& inputs);

}  // namespace holdfast::detail::kernel
