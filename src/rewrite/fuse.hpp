// Writes one kernel that does the work of several launches. That this is right is for the caller to
// prove.
#pragma once

#include "analysis/walk.hpp"
#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {

struct FusionPlan {
  /// A register that mirrors the one element which each thread has of some range.
  struct Cell {
    enum class Stores : std::uint8_t {
      kept,
      deferred,  ///< to the end of the last part that has one
      dropped,
    };
    std::size_t bytes = 0;
    Stores stores = Stores::kept;
    auto operator<=>(const Cell&) const = default;
  };
  /// What becomes of the accesses to one argument.
  struct Treatment {
    /// Whether some part writes its bytes.
    bool changes = false;
    std::optional<std::size_t> cell{};
    auto operator<=>(const Treatment&) const = default;
  };
  struct Part {
    const KernelInfo* kernel = nullptr;  // with its rounding stated
    analysis::Grid grid{};
    std::vector<std::size_t> slots{};  // for each parameter, which of the plan's
    std::vector<Treatment> treatments{};
    bool follows_barrier = false;
    /// Its thread `i` is the sequence's thread `i * stride`.
    std::uint64_t stride = 1;
    /// Its axes, from the one that changes with each thread to the one that changes last.
    analysis::DigitOrder order = analysis::usual_order;
    /// The slot that says how many of its threads run, if not all do.
    std::optional<std::size_t> limit{};
    /// That all the threads which run are known to take.
    std::vector<analysis::Turn> turns{};
    auto operator<=>(const Part&) const = default;
  };
  /// Parts that run in turn. Thread `i` of the sequence is thread `i` of each, and takes further
  /// rounds if a part has more threads than the sequence.
  struct Sequence {
    std::vector<Part> parts{};
    std::vector<Cell> cells{};
    std::uint64_t blocks = 1;
    auto operator<=>(const Sequence&) const = default;
  };

  /// Side by side, each in blocks of its own.
  std::vector<Sequence> sequences{};
  std::uint64_t block = 0;
  /// Whether it begins by waiting for its predecessor, so that it need not be assembled again for
  /// that.
  bool waits = false;

  /// The kernel's parameters. Two of 32 bits come before them: a zero, and whether a kernel that
  /// waits first lets its successor be launched.
  std::vector<Slot> slots{};
  /// Whether the assembler may see its parts' sizes. They must then be hidden from floats.
  bool shows_shapes = false;
  auto operator<=>(const FusionPlan&) const = default;
};

Function fused(const FusionPlan& plan);

}  // namespace holdfast::detail::rewrite
