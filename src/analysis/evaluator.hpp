// What the steps of a slice give, for all the threads of a box at once. Every walk through a slice
// gets its values here, and decides only where to go.
#pragma once

#include <map>

#include "analysis/affine.hpp"
#include "analysis/slice.hpp"

namespace holdfast::detail::analysis {

/// What a register holds. It is a `Symbolic`, with the large parts kept by the evaluator.
struct Abstract {
  enum class State : std::uint32_t {  // NOLINT(performance-enum-size): no padding, so bytes can be
                                      // compared
    unknown,
    cut,
    elsewhere,
    number,
    affine,
  };
  State state = State::unknown;
  std::uint32_t index = 0;  // of its factors, or its cut
  std::uint64_t bits = 0;

  [[nodiscard]] bool is_known() const { return state >= State::number; }
  bool operator==(const Abstract&) const = default;
};

using Registers = std::vector<Abstract>;

class Evaluator {
 public:
  /// Both must outlive this.
  Evaluator(const Slice& slice, const Launch& launch, Splits splits = Splits::never)
      : slice_(slice), launch_(launch), splits_(splits) {}

  /// As a launch starts. What earlier registers hold is no longer valid.
  Registers first_registers(const Box& box);
  [[nodiscard]] Registers first_registers(const Digits& thread) const;

  static Abstract value_of(const Input& input, const Registers& registers) {
    Abstract value = registers[input.from];
    if (value.is_known()) value.bits += input.bits;
    return value;
  }
  /// A number that is 1 if the step runs, and 0 if not; or why that is not known.
  static Abstract guard_of(const Slice::Step& step, const Registers& registers);

  /// Sets the step's results; for a branch, as if it were taken.
  void run(const Slice::Step& step, Registers& registers, const Box& box);
  /// One of them, for any step but a branch.
  Abstract result_of(const Slice::Step& step, std::size_t element, const Registers& registers,
                     const Box& box);

  /// What is true of a register that holds one or the other, as `fork` decides.
  static Abstract joined(const Abstract& a, const Abstract& b, const Abstract& fork);

  /// It must be known.
  [[nodiscard]] Affine form_of(const Abstract& value) const;
  /// Null unless it is one.
  [[nodiscard]] const Cut* cut_in(const Abstract& value) const {
    return value.state == Abstract::State::cut ? &cuts_[value.index] : nullptr;
  }

 private:
  Abstract kept(const Symbolic& value);
  Abstract computed(const Slice::Step& step, const Registers& registers, const Box& box);
  [[nodiscard]] Abstract parameter_in(const Slice::Step& step, std::size_t element,
                                      const Abstract& address, const Box& box) const;

  const Slice& slice_;
  const Launch& launch_;
  Splits splits_;
  std::map<Digits, std::uint32_t> numbers_;  // in `factors_`
  std::vector<const Digits*> factors_;
  std::vector<Cut> cuts_;
  Registers moved_;
};

}  // namespace holdfast::detail::analysis
