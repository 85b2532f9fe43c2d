// What the passes share that move a kernel's code into another kernel.
#pragma once

#include "analysis/kernel_info.hpp"
#include "kernel/copier.hpp"

namespace holdfast::detail::rewrite {

using analysis::KernelInfo;
using kernel::Block;
using kernel::BlockId;
using kernel::Builder;
using kernel::Condition;
using kernel::Copier;
using kernel::Function;
using kernel::FunctionPointer;
using kernel::Instruction;
using kernel::Op;
using kernel::Opcode;
using kernel::Operand;

/// A parameter of a kernel that we write.
struct Slot {
  std::size_t bytes = 0;
  std::size_t alignment = 1;
  /// If it is the address of a `__constant__` variable, the size of that.
  std::size_t constant_bytes = 0;
  auto operator<=>(const Slot&) const = default;
};

/// One that has no parameter yet, and blocks of up to `block` threads.
Builder new_kernel(std::uint64_t block);
std::vector<Operand> add_slots(Builder& out, std::span<const Slot> slots);

/// Makes a load an ordinary one, which stays behind waits, barriers and stores.
inline void drop_read_only_mark(Instruction& load) { load.opcode = load.opcode.with("nc", ""); }

/// Zeros of 16, 32 and 64 bits that the assembler cannot know to be zeros.
using Zeros = std::array<Operand, 3>;
Zeros zeros_from(Builder& out, kernel::Value zero);

/// Were the assembler to see where a value came from, it might fold what the GPU would round. This
/// sets `result` to `value` out of its sight.
void hide_origin(Builder& out, kernel::Value result, kernel::Value value, const Zeros& zeros);

}  // namespace holdfast::detail::rewrite
