// Integers as affine forms in the numbers of a thread. One form stands for all the threads of a
// box, so the size of a launch costs nothing.
#pragma once

#include <span>
#include <variant>

#include "ptx/arithmetic.hpp"
#include "ptx/grid.hpp"

namespace holdfast::detail::ptx {

__extension__ using Wide = __int128;

constexpr Wide floor_divided(Wide a, Wide positive) {
  return a / positive - (a % positive < 0 ? 1 : 0);
}

/// The threads whose digits are all from `low` to `high`, both included.
struct Box {
  Digits low{};
  Digits high{};

  static Box of(const Grid& grid);
  [[nodiscard]] Wide volume() const;
};

struct Affine {
  struct Range {
    Wide low;
    Wide high;
  };
  Wide constant = 0;
  Digits factors{};

  [[nodiscard]] Wide at(const Digits& thread) const;
  [[nodiscard]] Range over(const Box& box) const;
  /// Its value, if all the threads of the box have the same.
  [[nodiscard]] std::optional<Wide> fixed_over(const Box& box) const;

  // Factors wrap around at 64 bits.
  Affine operator+(Affine other) const;
  Affine operator-(const Affine& other) const { return *this + other * -1; }
  Affine operator*(Wide number) const;
  bool operator==(const Affine&) const = default;
};

/// No form holds for the whole box, but one may for each side of this cut.
struct Cut {
  std::size_t digit = 0;
  std::int64_t at = 0;  // where the second side starts
  /// False if cutting would have to go on until boxes are nearly single threads, as for `x % 2`.
  bool is_cheap = true;
};

/// It depends on data, or on an instruction that is not followed.
struct Unknown {};

/// What a register holds. A form is right but for multiples of two to the register's width.
using Symbolic = std::variant<Unknown, Cut, Affine>;

/// The cut that best parts the threads below `threshold` from the others. The form must not be
/// fixed.
Cut cut_at(const Affine& form, Wide threshold, const Box& box);

Symbolic evaluate(const Arithmetic& arithmetic, std::span<const Symbolic> inputs, const Box& box);

}  // namespace holdfast::detail::ptx
