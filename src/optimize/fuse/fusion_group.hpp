#pragma once

#include "ir/access.hpp"
#include "optimize/calls.hpp"
#include "optimize/refusals.hpp"

namespace holdfast::detail::optimize {

/// Calls that are proved to give the same results if thread `i` of one kernel runs thread `i` of
/// each in turn, with barriers where marked.
class FusionGroup {
 public:
  struct Part {
    ir::Id node;
    Call* call;
    bool follows_barrier = false;
    /// Its thread `i` is the group's thread `i * stride`.
    std::uint32_t stride = 1;
  };
  /// One argument of one or more parts.
  struct Touch {
    ir::Access access;
    Part part;
    std::size_t argument;
    std::size_t barriers = 0;  // before the last of those parts
  };

  static constexpr std::size_t most_parts = 128;

  /// Adds a call at the end, or changes nothing and says why not.
  std::optional<Refusal> add(Calls& calls, ir::Id node, Call& call);

  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }
  [[nodiscard]] const std::vector<Touch>& touches() const { return touches_; }
  /// The size that its blocks must have; 0 if any will do.
  [[nodiscard]] std::uint64_t block() const { return block_; }
  /// Whether one block does it all, in as many rounds as that takes.
  [[nodiscard]] bool is_folded() const { return is_folded_; }
  [[nodiscard]] std::uint64_t threads() const { return is_folded_ ? block_ : threads_; }
  /// Whether blocks of this size are right for it, and not so small as to be slow.
  [[nodiscard]] bool suits(std::uint64_t block) const;

  /// How long its parts take in turn.
  [[nodiscard]] std::size_t time(Calls& calls) const;
  /// If each is light: how long they take once they keep their elements in registers.
  [[nodiscard]] std::optional<std::size_t> time_if_light() const { return light_time_; }
  /// The same for one more part.
  [[nodiscard]] std::optional<std::size_t> time_added(Calls& calls, ir::Id node, Call& call) const;
  [[nodiscard]] bool shares_memory(const Calls& calls, ir::Id node, Call& call) const;

  /// What adds up over the parts of a kernel.
  struct Load {
    std::size_t parts = 0, cost = 0, operations = 0, argument_bytes = 0, local_bytes = 0,
                shared_bytes = 0;
    Load operator+(const Load& other) const;
    [[nodiscard]] bool fits() const;
  };
  [[nodiscard]] const Load& load() const { return load_; }

 private:
  [[nodiscard]] Load load_of(const Call& call, const std::vector<Touch>& touches) const;
  /// Finds the block size and the barrier that the part needs, if it keeps its own threads.
  std::optional<Refusal> spread(Calls& calls, Part& part, const std::vector<Touch>& touches,
                                std::uint64_t& block) const;
  /// The same if it takes every so many of the group's threads: the first of each warp, say, which
  /// has a sum that it needs.
  bool thins(Calls& calls, Part& part, std::vector<Touch>& touches, std::uint64_t& block) const;
  /// Whether one block of this size should do it all.
  bool folds(Calls& calls, const Part& part, std::uint64_t block) const;

  std::vector<Part> parts_;
  std::vector<Touch> touches_;
  Load load_;
  std::optional<std::size_t> light_time_ = 0;
  std::uint64_t block_ = 0;
  std::uint64_t threads_ = 0;
  std::size_t barriers_ = 0;
  bool is_folded_ = false;
  bool uses_shared_memory_ = false;
};

}  // namespace holdfast::detail::optimize
