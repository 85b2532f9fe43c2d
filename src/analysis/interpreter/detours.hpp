// How a thread gets past a branch whose condition is unknown.
#pragma once

#include <map>

#include "kernel/function.hpp"

namespace holdfast::detail::analysis {

/// An atomic, or a volatile or synchronising access.
bool is_strong(const kernel::Opcode& opcode);

/// All that lies between a branch and the block where its ways meet. Ways that trap do not count.
struct Detour {
  std::optional<kernel::BlockId> join{};  // nothing if they meet only at the function's end
  std::vector<kernel::Value> values{};    // that it sets, and the join's parameters
  std::vector<const kernel::Instruction*> effects{};
  /// False if it meets or may wait for other threads, or does what the interpreter cannot account
  /// for.
  bool can_be_skipped = true;
  bool may_store_locally = false;
};

class Detours {
 public:
  explicit Detours(const kernel::Function& function);

  const Detour& from(kernel::BlockId branch);
  /// Whether every way from `block` to the end comes through `later`.
  [[nodiscard]] bool leads_to(kernel::BlockId block, kernel::BlockId later) const;

 private:
  void add(const kernel::Block& block, Detour& detour) const;

  const kernel::Function& function_;
  std::vector<kernel::BlockId> joins_;  // of each block; the end is one more than there are
  std::map<kernel::BlockId, Detour> known_;
};

}  // namespace holdfast::detail::analysis
