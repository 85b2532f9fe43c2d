// Writes one kernel that does the work of several launches. That this is right is for the caller to
// prove.
#pragma once

#include "ptx/grid.hpp"
#include "ptx/origins.hpp"

namespace holdfast::detail::ptx {

/// A parameter of a kernel that we write.
struct Slot {
  std::size_t bytes = 0;
  std::size_t alignment = 1;
  auto operator<=>(const Slot&) const = default;
};

/// Declares `hf_slot0` and the rest, each after a comma.
std::string slot_parameters(std::span<const Slot> slots);

struct Weld {
  /// What becomes of the accesses to one argument.
  struct Treatment {
    /// Whether some part writes its bytes.
    bool changes = false;
    /// A register that mirrors the one element which each thread has of it.
    std::optional<std::size_t> cell{};
    bool drops_stores = false;
    auto operator<=>(const Treatment&) const = default;
  };
  struct Part {
    const Listing* listing = nullptr;  // with its rounding stated
    const Origins* origins = nullptr;
    Grid grid{};
    std::vector<std::size_t> slots{};  // for each parameter, which of the weld's
    std::vector<Treatment> treatments{};
    bool follows_barrier = false;
    /// Its thread `i` is the lane's thread `i * stride`.
    std::uint64_t stride = 1;
    /// Its digits, from the one that changes with each thread to the one that changes last.
    DigitOrder order = usual_order;
    /// The slot that says how many of its threads run, if not all do.
    std::optional<std::size_t> limit{};
    auto operator<=>(const Part&) const = default;
  };
  /// Parts that run in turn. Thread `i` of the lane is thread `i` of each, and takes further rounds
  /// if a part has more threads than the lane.
  struct Lane {
    std::vector<Part> parts{};
    std::vector<std::size_t> cell_bytes{};
    std::uint64_t blocks = 1;
    auto operator<=>(const Lane&) const = default;
  };

  /// Side by side, each in blocks of its own.
  std::vector<Lane> lanes{};
  std::uint64_t block = 0;
  /// Whether it begins by waiting for its predecessor, so that it need not be assembled again for
  /// that.
  bool waits = false;
  /// The kernel's parameters. Two of 32 bits come before them: a zero, and whether a kernel that
  /// waits first lets its successor be launched.
  std::vector<Slot> slots{};
  auto operator<=>(const Weld&) const = default;
};

/// A module without its header. Those of different names can be joined into one.
std::string print(const Weld& weld, const std::string& name);

}  // namespace holdfast::detail::ptx
