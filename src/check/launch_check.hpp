// What one launch of a kernel is proved to do. Nodes that launch it alike share the result.
#pragma once

#include "analysis/slice.hpp"
#include "analysis/touches.hpp"
#include "analysis/witness.hpp"
#include "check/mistake.hpp"
#include "check/spans.hpp"

namespace holdfast::detail::check {

/// A kernel, with what is known once it is clear which of its arguments are buffers or values.
struct CheckedKernel {
  /// Why nothing can be proved, or empty.
  std::string problem{};
  std::optional<analysis::KernelInfo> info{};  // with its calls inlined
  analysis::Slice slice{};
};

/// What a buffer argument allows, in bytes from its start.
struct Rights {
  Spans readable{};
  Spans writable{};
  /// For a refusal: the part of its buffer that the node is ordered as touching.
  Spans ordered{};
  /// Its start is `residue` more than a multiple of `alignment`.
  std::size_t alignment = 1;
  std::uint64_t residue = 0;
  /// The first argument in the same memory, and how far this one starts after that.
  std::size_t neighbour = 0;
  std::int64_t distance = 0;
  bool is_scratch = false;

  auto operator<=>(const Rights&) const = default;
};

enum class Aim : bool {
  findings,
  /// Looks only for accesses outside `Rights::ordered`, and for what scratch needs.
  refusals,
};

struct LaunchCheck : analysis::Launch {
  const CheckedKernel* checked = nullptr;
  std::vector<Rights> rights{};  // for each argument
  Aim aim = Aim::findings;
};

struct CheckResult {
  /// At most a few for each argument. They say nothing yet of the node or its views.
  std::vector<Mistake> mistakes{};
  /// A store of one block, and an access of another, at one address. Whether that matters is open.
  std::vector<analysis::Collision> collisions{};
  analysis::Unknowns unknowns{};

  // Of scratch alone.
  std::vector<analysis::Touch> reads{};
  /// For each argument, at least all that is stored: without having been read, and in all.
  std::vector<Spans> first_stores{};
  std::vector<Spans> stores{};
};

CheckResult run_check(const LaunchCheck& check, std::int64_t& budget);

/// By this thread's part in `touch`.
Mistake mistake_in(const analysis::Touch& touch, Mistake::Kind kind, const analysis::Grid& grid,
                   const analysis::Digits& thread);

}  // namespace holdfast::detail::check
