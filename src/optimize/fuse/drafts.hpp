#pragma once

#include "ir/fused_kernel.hpp"
#include "optimize/fuse/fusion_group.hpp"
#include "rewrite/fuse.hpp"

namespace holdfast::detail::optimize {

/// A fused kernel before it is assembled.
struct Draft {
  rewrite::FusionPlan plan{};
  ir::FusedKernel kernel{};
};

/// `mentions` counts the uses of each buffer in the whole graph. It is empty in a body, where
/// scratch may carry a value to the next round.
Draft draft_fusion(Calls& calls, std::span<const FusionGroup> groups,
                   std::span<const std::size_t> mentions);

/// Numbered as they were added. A kernel is null until it is assembled, and if that fails.
struct NumberedKernel {
  std::size_t number;
  code::KernelPointer kernel{};
};
using FusedKernels = std::map<rewrite::FusionPlan, NumberedKernel>;
void assemble_fused(FusedKernels& kernels, code::Architecture gpu);

}  // namespace holdfast::detail::optimize
