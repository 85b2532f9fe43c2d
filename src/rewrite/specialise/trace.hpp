// Code with its branches turned into predicates. Such a line can be reordered, repeated, and
// interleaved with others.
#pragma once

#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {

/// A predicate, or nothing for one that always holds.
using Guard = std::optional<kernel::Value>;

struct Traced {
  Instruction instruction;
  Guard guard{};
  const analysis::ArgumentAccess* access = nullptr;
};

/// Sets each value once.
using Trace = std::vector<Traced>;

void write(Builder& out, Traced traced);

/// Adds an instruction with one result.
kernel::Value compute(Builder& out, Trace& trace, Opcode opcode, std::vector<Operand> inputs);

/// Some blocks of a kernel. An edge that goes back, or to another block, leaves them.
class Region {
 public:
  struct Exit {
    BlockId from;
    std::size_t edge;
    Guard is_taken;
  };

  /// `blocks` are in reverse postorder, and the first dominates all. Throws `kernel::Unsupported`
  /// if they have what cannot be guarded, such as a barrier.
  Region(const KernelInfo& kernel, const kernel::Dominators& dominators,
         std::vector<BlockId> blocks);

  /// Adds their code, with the values that `names` gives. That must have the first block's
  /// parameters.
  std::vector<Exit> add_to(Trace& trace, Builder& out, Copier& names, Guard is_entered) const;

  [[nodiscard]] const std::vector<BlockId>& blocks() const { return blocks_; }

 private:
  [[nodiscard]] bool stays(BlockId from, BlockId to) const {
    return places_.contains(to) && places_.at(to) > places_.at(from);
  }
  [[nodiscard]] bool always_leads(BlockId from, BlockId to) const;

  const KernelInfo* kernel_;
  std::vector<BlockId> blocks_;
  std::map<BlockId, std::size_t> places_;
  std::map<BlockId, BlockId> twins_;  // an earlier block that runs just when this one does
};

}  // namespace holdfast::detail::rewrite
