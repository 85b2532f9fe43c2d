// What one launch of a kernel is proved to do. Nodes that launch it alike share the verdict.
#pragma once

#include "check/mistake.hpp"
#include "check/spans.hpp"
#include "ptx/inline.hpp"
#include "ptx/touches.hpp"
#include "ptx/witness.hpp"

namespace holdfast::detail::check {

/// A kernel, with what is known once it is clear which of its arguments are buffers or values.
struct Defendant {
  /// Why nothing can be proved, or empty.
  std::string problem{};
  ptx::Inlined inlined{};
  ptx::Listing listing{};
  ptx::Origins origins{};
  ptx::Slice slice{};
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

struct Trial {
  const Defendant* defendant = nullptr;
  ptx::Grid grid{};
  std::vector<ptx::Argument> arguments{};
  std::vector<Rights> rights{};  // for each argument
  Aim aim = Aim::findings;
};

struct Verdict {
  /// At most a few for each argument. They say nothing yet of the node or its views.
  std::vector<Mistake> mistakes{};
  /// A store of one block, and an access of another, at one address. Whether that matters is open.
  std::vector<ptx::Collision> collisions{};
  ptx::Doubts doubts{};

  // Of scratch alone.
  std::vector<ptx::Touch> reads{};
  /// For each argument, at least all that is stored: without having been read, and in all.
  std::vector<Spans> first_stores{};
  std::vector<Spans> stores{};
};

Verdict judge(const Trial& trial, std::int64_t& budget);

/// By this thread's part in `touch`.
Mistake mistake_in(const ptx::Touch& touch, Mistake::Kind kind, const ptx::Grid& grid,
                   const ptx::Digits& thread);

}  // namespace holdfast::detail::check
