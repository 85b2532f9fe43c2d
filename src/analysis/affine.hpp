// Integers as affine forms in the numbers of a thread. One form stands for all the threads of a
// box, so the size of a launch costs nothing.
#pragma once

#include <set>
#include <span>
#include <variant>

#include "analysis/grid.hpp"
#include "kernel/arithmetic.hpp"

namespace holdfast::detail::analysis {

__extension__ using Wide = __int128;

constexpr Wide floor_divided(Wide a, Wide positive) {
  return a / positive - (a % positive < 0 ? 1 : 0);
}

struct Box;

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
  /// If so there are no sides: the digit becomes two, its remainder and its quotient by `at`. So
  /// `x % 2` and `x ^ 8` are affine again.
  bool splits = false;
};

/// The threads whose digits are all from `low` to `high`, both included.
struct Box {
  struct Split {
    std::uint32_t parent = 0;  // an earlier digit
    std::uint32_t radix = 0;   // that is left to it; 0 if this digit is not in use
  };
  Digits low{};
  Digits high{};
  std::array<Split, Digits().size() - axes> splits{};

  static Box of(const Grid& grid);
  [[nodiscard]] Wide volume() const;
  /// Its lowest and highest threads, and those that differ from the lowest in one digit.
  [[nodiscard]] std::set<Digits> corners() const;

  /// Becomes the first side and returns the second, or splits a digit and returns nothing.
  std::optional<Box> apply(const Cut& cut);
  /// A form over a box that this one was cut from, in this one's digits.
  [[nodiscard]] Affine carried_over(Affine form, const Box& from) const;
  [[nodiscard]] Affine coordinate(std::size_t axis) const;
  [[nodiscard]] Affine thread_number(const Grid& grid, const DigitOrder& order = usual_order) const;
};

/// It depends on data, or on an instruction that is not followed.
struct Unknown {};

/// What a register holds. A form is right but for multiples of two to the register's width.
using Symbolic = std::variant<Unknown, Cut, Affine>;

/// The cut that best parts the threads below `threshold` from the others. The form must not be
/// fixed.
Cut cut_at(const Affine& form, Wide threshold, const Box& box);

enum class Splits : bool { never, allowed };

/// For any verb but `select`.
Symbolic evaluate(const kernel::Arithmetic& arithmetic, std::span<const Symbolic> inputs,
                  const Box& box, Splits splits);

}  // namespace holdfast::detail::analysis
