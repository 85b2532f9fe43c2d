// A function's control flow: who leads to whom, dominators and loops.
#pragma once

#include "kernel/function.hpp"

namespace holdfast::detail::kernel {

/// Thrown inside the compiler for code that it gives up on. It never reaches a user.
struct Unsupported {
  std::string why;
};

/// Returns what `work` does or, if that gives up, an empty result.
template <class Work>
auto unless_unsupported(const Work& work) try {
  return work();
} catch (const Unsupported&) {
  return decltype(work())();
}

/// Bounds the work on any one function, however tangled.
class Effort {
 public:
  /// Throws `Unsupported` once there is none left.
  void spend(std::size_t steps = 1) {
    left_ -= static_cast<std::int64_t>(steps);
    if (left_ < 0) throw Unsupported{"it is too long"};
  }

 private:
  std::int64_t left_ = std::int64_t{1} << 26U;
};

/// The blocks that can be reached, each before its successors but for the edges that close loops.
std::vector<BlockId> reverse_postorder(const Function& function);

/// Whether a thread can reach a block twice. The compiler also jumps backwards just to share code.
bool has_loop(const Function& function);

/// A block once for each edge from it.
std::vector<std::vector<BlockId>> find_predecessors(const Function& function);

/// Every block must be reachable. May throw `Unsupported`.
class Dominators {
 public:
  explicit Dominators(const Function& function);

  std::vector<std::vector<BlockId>> predecessors;
  std::vector<BlockId> parents;   // the first block is its own
  std::vector<BlockId> preorder;  // of the tree

  /// A block dominates itself.
  [[nodiscard]] bool dominates(BlockId above, BlockId below) const {
    return places_[above] <= places_[below] && places_[below] < places_[above] + sizes_[above];
  }

 private:
  std::vector<std::uint32_t> places_;  // in `preorder`
  std::vector<std::uint32_t> sizes_;   // of subtrees
};

inline constexpr BlockId no_block = ~BlockId{0};

/// For each block, where the ways from it meet: its immediate post-dominator. The function's end is
/// one more block than there are. Ways that trap or never end do not count, and may leave
/// `no_block`.
std::vector<BlockId> find_joins(const Function& function);

/// What lets an instruction run.
struct Condition {
  Operand value;
  bool is_negated = false;
};

/// If `head` ends by running the next block or not, and that is predicated: when it runs. The block
/// has one instruction and goes on where the other way does, or has none and ends the thread.
std::optional<Condition> predicate_after(const Function& function, BlockId head,
                                         const std::vector<std::vector<BlockId>>& predecessors);

}  // namespace holdfast::detail::kernel
