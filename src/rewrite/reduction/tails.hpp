// Writes one kernel that runs the tails of many steps side by side, after a tile has run their
// heads.
#pragma once

#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {

/// What a step's head leaves for its tail has an array for each value, with an element for each
/// thread. This is how many elements, so that any array is aligned.
constexpr std::uint64_t handover_pitch(std::uint64_t threads) { return (threads + 31) / 32 * 32; }

/// Turns a half's access to its local array into one to such memory. `thread` has 32 bits.
Instruction in_handover(Builder& out, Instruction access, const Operand& start,
                        const Operand& thread, const analysis::Grid& grid);

struct Tails {
  struct Step {
    std::vector<std::optional<std::size_t>> slots{};  // for each parameter that it uses
    std::uint64_t handover = 0;                       // from the address that the kernel is given
    auto operator<=>(const Step&) const = default;
  };

  const KernelInfo* kernel = nullptr;  // with its rounding stated
  /// Of each step. The launch has them one after another along z.
  analysis::Grid grid{};
  std::vector<Step> steps{};
  bool waits = false;  // for a programmatic edge before it
  /// The parameters are a zero of 32 bits, these, and the address of what the heads left.
  std::vector<Slot> slots{};
  auto operator<=>(const Tails&) const = default;
};

/// Throws `kernel::Unsupported`.
Function side_by_side(const Tails& tails);

}  // namespace holdfast::detail::rewrite
