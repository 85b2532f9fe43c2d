#include "analysis/affine.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace holdfast::detail::analysis {
namespace {

using kernel::Arithmetic;
using kernel::IntegerType;
using kernel::Verb;

constexpr Wide two_to(std::uint64_t power) { return Wide{1} << power; }
constexpr Wide magnitude(Wide x) { return x < 0 ? -x : x; }

/// One instruction on forms. After the first cut, what it returns means nothing.
class Algebra {
 public:
  Algebra(const Arithmetic& arithmetic, const Box& box, Splits splits)
      : arithmetic_(arithmetic), type_(arithmetic.type), box_(box), splits_(splits) {}

  Symbolic run(const std::array<Affine, 4>& in) && {
    std::optional<Affine> result = apply(in);
    if (result && !cut_) {
      result->constant = static_cast<std::int64_t>(result->constant);
      return *result;
    }
    std::array<std::uint64_t, 4> numbers{};
    for (std::size_t i = 0; i < in.size(); ++i) {
      const std::optional<Wide> number = in[i].fixed_over(box_);
      if (!number) return cut_ ? *cut_ : halves(in[i]);
      numbers[i] = static_cast<std::uint64_t>(*number);
    }
    const auto number = evaluate(arithmetic_, numbers);
    return number ? Symbolic(Affine{static_cast<std::int64_t>(*number)}) : Unknown{};
  }

 private:
  [[nodiscard]] Cut halves(const Affine& form) const {
    const auto [low, high] = form.over(box_);
    Cut cut = cut_at(form, low + (high - low + 1) / 2, box_);
    cut.is_cheap = false;
    return cut;
  }

  bool is_below(const Affine& form, Wide threshold) {
    const auto [low, high] = form.over(box_);
    if (low < threshold && high >= threshold && !cut_) cut_ = cut_at(form, threshold, box_);
    return high < threshold;
  }

  /// Splits a digit so that its upper part moves the form by whole multiples of `divisor`. Ragged
  /// ends of its range are cut off first.
  [[nodiscard]] std::optional<Cut> split_for(const Affine& form, Wide divisor) const {
    if (splits_ == Splits::never || box_.splits.back().radix != 0 || divisor >= two_to(63))
      return std::nullopt;
    std::optional<Cut> best;
    Wide furthest = 0;
    for (std::size_t i = 0; i < form.factors.size(); ++i) {
      const Wide step = magnitude(form.factors[i]);
      const auto radix =
          static_cast<std::int64_t>(divisor / std::gcd(static_cast<std::uint64_t>(step),
                                                       static_cast<std::uint64_t>(divisor)));
      const std::int64_t low = box_.low[i], end = box_.high[i] + 1;
      if (radix == 1 || (end - low) / 2 < radix || step * (end - low) <= furthest) continue;
      furthest = step * (end - low);
      best = low % radix != 0   ? Cut{i, low + radix - low % radix}
             : end % radix != 0 ? Cut{i, end - end % radix}
                                : Cut{.digit = i, .at = radix, .splits = true};
    }
    return best;
  }

  /// The form over `divisor`, rounded down, if all threads agree on that.
  Wide turns(const Affine& form, Wide divisor) {
    const auto [low, high] = form.over(box_);
    const Wide first = floor_divided(low, divisor);
    const Wide last = floor_divided(high, divisor);
    if (first == last || cut_) return first;
    if (last - first > 2) cut_ = split_for(form, divisor);
    if (cut_) return first;
    cut_ = cut_at(form, (first + (last - first + 1) / 2) * divisor, box_);
    cut_->is_cheap = std::ranges::any_of(form.factors, [&](std::int64_t factor) {
      return factor != 0 && 16 * magnitude(factor) <= divisor;
    });
    return first;
  }

  /// The very number that the register stands for in this type.
  Affine exact(Affine form, IntegerType type) {
    for (std::int64_t& factor : form.factors) {
      factor = static_cast<std::int64_t>(
          IntegerType{type.bits, true}.of(static_cast<std::uint64_t>(factor)));
    }
    const Wide size = two_to(type.bits);
    form.constant -= turns(form + Affine{type.is_signed ? size / 2 : 0}, size) * size;
    return form;
  }
  Affine exact(const Affine& form) { return exact(form, type_); }

  /// A compiler divides by multiplying with a reciprocal that is a little too large, and shifting.
  /// That is exact while the error stays under one part of the divisor.
  std::optional<Affine> quotient_by_reciprocal(Affine product, Wide power) {
    if (power < two_to(32) || (power & (power - 1)) != 0 ||
        magnitude(product.constant) >= two_to(63))
      return std::nullopt;
    auto reciprocal = static_cast<std::uint64_t>(magnitude(product.constant));
    for (const std::int64_t factor : product.factors)
      reciprocal = std::gcd(reciprocal, static_cast<std::uint64_t>(magnitude(factor)));
    if (reciprocal >> 24U == 0 || power % reciprocal == 0 || reciprocal > power)
      return std::nullopt;
    const Wide divisor = power / reciprocal + 1;
    product.constant /= reciprocal;
    for (std::int64_t& factor : product.factors)
      factor = static_cast<std::int64_t>(Wide{factor} / reciprocal);
    if (product.over(box_).high * (divisor * reciprocal - power) >= power || is_below(product, 0))
      return std::nullopt;
    return quotient(product, divisor);
  }

  Affine quotient(Affine rest, Wide divisor) {
    if (const std::optional<Affine> simple = quotient_by_reciprocal(rest, divisor)) return *simple;
    Affine whole;
    for (std::size_t i = 0; i < rest.factors.size(); ++i) {
      if (rest.factors[i] % divisor != 0) continue;
      whole.factors[i] = static_cast<std::int64_t>(rest.factors[i] / divisor);
      rest.factors[i] = 0;
    }
    whole.constant = turns(rest, divisor);
    return whole;
  }

  Affine low_bits(const Affine& form, unsigned count) {
    return count >= type_.bits ? form : form - quotient(form, two_to(count)) * two_to(count);
  }

  std::optional<Affine> product(Affine a, Affine b) {
    if (arithmetic_.takes_high_half && type_.bits > 32) return std::nullopt;
    if (arithmetic_.takes_high_half || arithmetic_.result.bits > type_.bits) {
      a = exact(a);
      b = exact(b);
    }
    if (a.factors == Digits{} || !b.fixed_over(box_)) std::swap(a, b);
    const std::optional<Wide> number = b.fixed_over(box_);
    if (!number) return std::nullopt;
    const Affine whole = a * static_cast<std::int64_t>(*number);
    return arithmetic_.takes_high_half ? quotient(whole, two_to(type_.bits)) : whole;
  }

  /// Compilers write `or` for a sum in which no bit carries.
  [[nodiscard]] bool has_no_bit_of(const Affine& high, const Affine& low) const {
    auto bits = static_cast<std::uint64_t>(high.constant);
    for (const std::int64_t factor : high.factors) bits |= static_cast<std::uint64_t>(factor);
    const auto [least, most] = low.over(box_);
    return least >= 0 && most < two_to(static_cast<unsigned>(std::countr_zero(bits)));
  }

  std::optional<Affine> common_bits(Affine a, Affine b) {
    if (has_no_bit_of(a, b) || has_no_bit_of(b, a)) return Affine{};
    if (!b.fixed_over(box_)) std::swap(a, b);
    const std::optional<Wide> number = b.fixed_over(box_);
    if (!number) return std::nullopt;
    Affine sum;
    for (auto mask = IntegerType{type_.bits}.of(static_cast<std::uint64_t>(*number)); mask != 0;) {
      const auto first = static_cast<unsigned>(std::countr_zero(mask));
      const unsigned end = first + static_cast<unsigned>(std::countr_one(mask >> first));
      sum = sum + low_bits(a, end) - low_bits(a, first);
      mask = end < 64 ? mask >> end << end : 0;
    }
    return sum;
  }

  std::optional<Affine> divided(const Affine& a, const Affine& b) {
    const std::optional<Wide> divisor = b.fixed_over(box_);
    if (!divisor || *divisor <= 0) return std::nullopt;
    const Affine whole = is_below(a, 0) ? quotient(a * -1, *divisor) * -1 : quotient(a, *divisor);
    return arithmetic_.verb == Verb::divide ? whole : a - whole * *divisor;
  }

  std::optional<Affine> shifted(const Affine& a, const Affine& by) {
    const std::optional<Wide> count = by.fixed_over(box_);
    if (!count || *count < 0 || *count >= type_.bits) return std::nullopt;
    const Wide scale = two_to(static_cast<std::uint64_t>(*count));
    return arithmetic_.verb == Verb::shift_left ? a * scale : quotient(exact(a), scale);
  }

  std::optional<Affine> field_of(const Affine& form, const Affine& start, const Affine& length) {
    if (start.factors != Digits{} || length.factors != Digits{} || start.constant < 0 ||
        length.constant < 1 || start.constant > 62 || start.constant + length.constant > type_.bits)
      return std::nullopt;
    const auto first = static_cast<unsigned>(start.constant);
    return quotient(low_bits(form, first + static_cast<unsigned>(length.constant)), two_to(first));
  }

  std::optional<Affine> inserted(const Affine& part, const Affine& whole, const Affine& start,
                                 const Affine& length) {
    const std::optional<Affine> old = field_of(whole, start, length);
    if (!old) return std::nullopt;
    // Bits that go past the register's end need not be cut off.
    const bool ends_there = start.constant + length.constant == type_.bits;
    const Affine added = ends_there ? part : low_bits(part, static_cast<unsigned>(length.constant));
    return whole + (added - *old) * two_to(static_cast<std::uint64_t>(start.constant));
  }

  std::optional<Affine> compared(const Affine& a, const Affine& b) {
    using enum Verb;
    for (std::size_t i = 0; i < a.factors.size(); ++i) {  // lest the difference wrap around
      if (magnitude(a.factors[i]) + magnitude(b.factors[i]) >= two_to(63)) return std::nullopt;
    }
    const Affine gap = a - b;
    const Verb verb = arithmetic_.verb;
    if (verb == minimum || verb == maximum) {
      const bool takes_first = gap.over(box_).high <= 0 || is_below(gap, 0);
      return takes_first == (verb == minimum) ? a : b;
    }
    const bool holds = verb == less || verb == at_least     ? is_below(gap, 0)
                       : verb == at_most || verb == greater ? is_below(gap, 1)
                                                            : !is_below(gap, 0) && is_below(gap, 1);
    return Affine{holds == (verb == less || verb == at_most || verb == equal) ? 1 : 0};
  }

  /// Nothing if only numbers will do.
  std::optional<Affine> apply(const std::array<Affine, 4>& in) {
    using enum Verb;
    const auto& [a, b, c, d] = in;
    const auto plus = [](const std::optional<Affine>& form, Wide scale, const Affine& other) {
      return form ? std::optional(*form * scale + other) : std::nullopt;
    };
    if (type_.bits == 1) return std::nullopt;
    switch (arithmetic_.verb) {
      case move:
        return a;
      case convert:
        return exact(exact(a), arithmetic_.result);
      case negate:
        return a * -1;
      case absolute:
        return is_below(exact(a), 0) ? a * -1 : a;
      case invert:
        return Affine{-1} - a;
      case add:
        return a + b;
      case subtract:
        return a - b;
      case multiply:
      case multiply_add:
        return plus(product(a, b), 1, c);
      case divide:
      case remainder:
        return divided(exact(a), exact(b));
      case both:
        return common_bits(a, b);
      case either:
        return plus(common_bits(a, b), -1, a + b);
      case differ:
        return plus(common_bits(a, b), -2, a + b);
      case shift_left:
      case shift_right:
        return shifted(a, b);
      case minimum:
      case maximum:
      case equal:
      case unequal:
      case less:
      case at_most:
      case greater:
      case at_least:
        return compared(exact(a), exact(b));
      case extract:
        return type_.is_signed ? std::nullopt : field_of(exact(a), b, c);
      case insert:
        return inserted(a, b, c, d);
      case unknown:
      case select:
        break;
    }
    return std::nullopt;
  }

  const Arithmetic& arithmetic_;
  IntegerType type_;
  const Box& box_;
  Splits splits_;
  std::optional<Cut> cut_;
};

}  // namespace

Box Box::of(const Grid& grid) {
  Box box{{}, grid.radices()};
  for (std::int64_t& last : box.high) --last;
  return box;
}

Wide Box::volume() const {
  Wide threads = 1;
  for (std::size_t i = 0; i < low.size(); ++i) threads *= high[i] - low[i] + 1;
  return threads;
}

std::set<Digits> Box::corners() const {
  std::set found{low, high};
  for (std::size_t digit = 0; digit < low.size(); ++digit) {
    Digits corner = low;
    corner[digit] = high[digit];
    found.insert(corner);
  }
  return found;
}

std::optional<Box> Box::apply(const Cut& cut) {
  if (!cut.splits) {
    Box second = *this;
    high.at(cut.digit) = cut.at - 1;
    second.low.at(cut.digit) = cut.at;
    return second;
  }
  const auto free =
      static_cast<std::size_t>(std::ranges::find(splits, 0U, &Split::radix) - splits.begin());
  splits.at(free) = {static_cast<std::uint32_t>(cut.digit), static_cast<std::uint32_t>(cut.at)};
  low.at(axes + free) = std::exchange(low.at(cut.digit), 0) / cut.at;
  high.at(axes + free) = std::exchange(high.at(cut.digit), cut.at - 1) / cut.at;
  return std::nullopt;
}

Affine Box::carried_over(Affine form, const Box& from) const {
  for (std::size_t i = 0; i < splits.size(); ++i) {
    if (from.splits[i].radix == 0)
      form.factors[axes + i] = form.factors[splits[i].parent] * splits[i].radix;
  }
  return form;
}

Affine Box::coordinate(std::size_t axis) const {
  Affine own;
  own.factors.at(axis) = 1;
  return carried_over(own, {});
}

Affine Box::thread_number(const Grid& grid, const DigitOrder& order) const {
  Affine number;
  std::int64_t weight = 1;
  for (const std::size_t axis : order)
    number.factors.at(axis) = std::exchange(weight, weight * grid.radices().at(axis));
  return carried_over(number, {});
}

Wide Affine::at(const Digits& thread) const {
  Wide value = constant;
  for (std::size_t i = 0; i < factors.size(); ++i) value += Wide{factors[i]} * thread[i];
  return value;
}

Affine::Range Affine::over(const Box& box) const {
  Range range{constant, constant};
  for (std::size_t i = 0; i < factors.size(); ++i) {
    if (factors[i] == 0) continue;
    range.low += Wide{factors[i]} * (factors[i] < 0 ? box.high : box.low)[i];
    range.high += Wide{factors[i]} * (factors[i] < 0 ? box.low : box.high)[i];
  }
  return range;
}

std::optional<Wide> Affine::fixed_over(const Box& box) const {
  if (factors == Digits{}) return constant;
  const auto [low, high] = over(box);
  return low == high ? std::optional(low) : std::nullopt;
}

Affine Affine::operator+(Affine other) const {
  other.constant += constant;
  for (std::size_t i = 0; i < factors.size(); ++i)
    other.factors[i] = static_cast<std::int64_t>(Wide{factors[i]} + other.factors[i]);
  return other;
}

Affine Affine::operator*(Wide number) const {
  Affine scaled;
  __builtin_mul_overflow(constant, number, &scaled.constant);
  for (std::size_t i = 0; i < factors.size(); ++i)
    __builtin_mul_overflow(factors[i], number, &scaled.factors[i]);
  return scaled;
}

Cut cut_at(const Affine& form, Wide threshold, const Box& box) {
  std::size_t digit = 0;
  Wide step = 0;
  for (std::size_t i = 0; i < form.factors.size(); ++i) {
    if (box.low[i] == box.high[i] || magnitude(form.factors[i]) <= step) continue;
    digit = i;
    step = magnitude(form.factors[i]);
  }
  // How many of the digit's values put all threads below the threshold, and how many put none.
  const auto [low, high] = form.over(box);
  const Wide last = box.high[digit] - box.low[digit];
  const Wide all = floor_divided(threshold - 1 - (high - step * last), step) + 1;
  const Wide none = floor_divided(low + step * last - threshold, step) + 1;
  const Wide count = std::clamp<Wide>(all > 0    ? all
                                      : none > 0 ? last + 1 - none
                                                 : (last + 1) / 2,
                                      1, last);
  return {digit, static_cast<std::int64_t>(form.factors[digit] > 0 ? box.low[digit] + count
                                                                   : box.high[digit] + 1 - count)};
}

Symbolic evaluate(const Arithmetic& arithmetic, std::span<const Symbolic> inputs, const Box& box,
                  Splits splits) {
  const bool is_logic = arithmetic.type.bits == 1;
  std::array<Affine, 4> forms{};
  std::optional<Cut> cut;
  bool is_unknown = false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (const auto* form = std::get_if<Affine>(&inputs[i])) {
      // A constant predicate is true unless it is zero.
      forms.at(i) = is_logic ? Affine{form->constant != 0 ? 1 : 0} : *form;
      if (is_logic && arithmetic.verb == (form->constant != 0 ? Verb::either : Verb::both))
        return forms.at(i);
    } else if (const auto* own = std::get_if<Cut>(&inputs[i])) {
      if (!cut || !cut->is_cheap) cut = *own;
    } else {
      is_unknown = true;
    }
  }
  if (cut && (is_logic || !is_unknown)) return *cut;
  return is_unknown ? Unknown{} : Algebra(arithmetic, box, splits).run(forms);
}

}  // namespace holdfast::detail::analysis
