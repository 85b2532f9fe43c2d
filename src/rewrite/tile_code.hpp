// What the kernels on tiles have in common, while they are written.
#pragma once

#include "rewrite/constants.hpp"
#include "rewrite/invariants.hpp"

namespace holdfast::detail::rewrite {

/// A predicate, or nothing for a test that always holds.
using Test = std::optional<Operand>;

struct TileCode {
  TileCode(std::int64_t block, std::size_t field_count, std::span<const Slot> slot_sizes);

  void add_barrier();
  /// The global address that a parameter holds.
  Operand array(const Operand& parameter);
  /// One that the assembler cannot know to be so.
  Operand hidden_zero() { return code.value("ld.param.u32", {zero}); }
  Zeros hidden_zeros();

  // These work on unsigned integers of 32 bits.
  Operand over(const Operand& value, std::int64_t divisor);
  Operand modulo(const Operand& value, std::int64_t divisor);
  Test both(const Test& a, const Test& b);

  Builder out;
  Invariants code{out};
  Operand tile;  // in shared memory
  // Its parameters.
  Operand zero, skip, is_last, handover;
  struct Arrays {
    Operand own, from, to;
  };
  std::vector<Arrays> fields;
  std::vector<Operand> slots;
  std::optional<Constants> constants{};
};

/// Moves what a thread's code computes only from invariants to the start of the kernel.
class Hoister {
 public:
  /// The copier has its shape and parameters. Those among `varying` are not invariant.
  Hoister(Invariants& code, Copier& copier, const KernelInfo& info,
          std::span<const Operand> varying = {});

  /// Nothing unless it depends only on the cell and the arguments.
  std::optional<Operand> invariant_for(const Operand& input);
  /// Whether the copy must leave it out.
  [[nodiscard]] bool has_moved(const Instruction& instruction) const;

 private:
  void hoist(const Instruction& instruction, const std::vector<bool>& is_merged);

  Invariants& code_;
  Copier& copier_;
  const KernelInfo& info_;
  std::span<const Operand> varying_;
  std::vector<std::optional<Operand>> invariants_;  // for each value
};

}  // namespace holdfast::detail::rewrite
