// The low 32 bits of an address, as a sum. Widening and wrapping around leave those bits alone, so
// this is exact however an index was typed. Two accesses whose low bits are apart share no byte.
#pragma once

#include "rewrite/specialise/trace.hpp"

namespace holdfast::detail::rewrite {

struct LowBits {
  /// Values that are not looked into, each with its factor.
  using Terms = std::map<Operand, std::uint32_t>;
  Terms terms{};
  std::uint32_t constant = 0;

  void add(const LowBits& other, std::uint32_t factor);
};

/// Follows a trace's integers.
class LowBitsOf {
 public:
  void note(const Traced& traced);
  [[nodiscard]] LowBits operator()(const Operand& operand) const;

 private:
  std::map<std::uint32_t, LowBits> known_;
};

}  // namespace holdfast::detail::rewrite
