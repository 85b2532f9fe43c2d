// Runs a slice for a box of threads, to find all that they may do. At an unknown guard it goes both
// ways. A way that depends on something unknown, and leads past the end of a buffer, is taken to be
// one that no thread goes. That is what bounds a loop whose count is unknown.
#pragma once

#include <set>
#include <unordered_map>

#include "analysis/evaluator.hpp"

namespace holdfast::detail::analysis {

struct BoxAccess {
  const Instruction* instruction = nullptr;
  std::size_t argument = 0;
  std::size_t bytes = 0;
  std::size_t spare_bytes = 0;
  bool writes = false;
  /// Whether every thread of the box makes it, whatever the data.
  bool is_certain = false;
  /// In bytes from the start of the argument. Nothing if it depends on data or on a param.
  std::optional<Affine> offset{};
};

/// One of the two edges that leave a block.
struct Turn {
  BlockId block = 0;
  std::size_t edge = 0;
  auto operator<=>(const Turn&) const = default;
};

struct Walk {
  struct Meetings {
    std::uint32_t of_block = 0;
    std::uint32_t of_warp = 0;
    bool operator==(const Meetings&) const = default;
  };
  /// The rest says nothing if the box must first be cut, or the walk was given up.
  std::optional<Cut> cut{};
  bool has_ended = false;

  std::vector<BoxAccess> accesses{};
  std::vector<Meetings> meetings{};  // on each way to its end, if ways are kept apart
  // Of all its ways together.
  std::set<Turn> turns{};  // only where ways are joined
  std::size_t cost = 0;
  std::size_t stall = 0;
  bool may_spin = false;
  bool may_trap = false;
  /// Whether a loop's end is unknown. Only its first rounds count then.
  bool has_open_loop = false;
};

enum class Style : std::uint8_t {
  /// Ways join where they meet, and a guard that would take many cuts is unknown. So boxes are few
  /// and plain: a stencil has its inside, its edges and its corners.
  joined,
  /// The same, but the middle of a long loop is skipped, and one whose end is unknown has unknown
  /// indices after a round or two. So not every access is seen.
  ends_of_loops,
  /// Ways stay apart while their registers differ, and boxes are cut and split until they say as
  /// much as running each thread would.
  exact,
};

class Walker {
 public:
  /// Each step is taken from `budget`. All three must outlive this.
  Walker(const Slice& slice, const Launch& launch, Style style, std::int64_t& budget);

  /// Valid until the next call.
  Walk& walk(const Box& box);
  Walk& walk(const Digits& thread);

 private:
  struct Way {
    std::size_t at = 0;
    Registers registers{};
    Walk::Meetings meetings{};
    std::size_t trail = 0;  // how much of `trail_` leads to it
  };
  /// What a loop's registers were when it last went round.
  struct Head {
    Registers registers{};
    std::size_t rounds = 0;
  };

  Walk& run(Registers first);
  /// Returns false if the budget has run out.
  bool take_step();
  void go_on(Way way);
  bool has_been_here(Way& way);
  /// These return whether the way goes on.
  bool advance(Way& way);
  bool leave(const Slice::Step& step, Way& way);
  bool access(const Slice::Step& step, const Abstract& address);

  // loops.cpp
  void skip_rounds(std::size_t branch, Registers& now);
  std::optional<std::string> try_round(std::size_t branch, Registers registers,
                                       const Registers& expected);
  [[nodiscard]] char sign_compared(const Slice::Step& step, const Registers& registers) const;
  bool forget_changes(std::size_t branch, Registers& now);

  const Slice& slice_;
  const Launch& launch_;
  Style style_;
  std::int64_t& budget_;
  Evaluator evaluator_;
  Box box_;
  Walk walk_;
  std::vector<Way> ways_;  // the last goes first; where they join, that is the earliest
  Abstract fork_;          // the latest guard that was not known
  bool has_lost_a_way_ = false;
  bool has_forked_ = false;
  std::unordered_map<std::string, std::size_t> seen_;  // states, and where each was on the trail
  std::vector<const std::string*> trail_;
  // By their branches.
  std::map<std::size_t, Head> heads_;
  std::map<std::size_t, Registers> unbounded_;
};

}  // namespace holdfast::detail::analysis
