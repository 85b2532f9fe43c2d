#pragma once

#include "ir/weld.hpp"
#include "optimize/lane.hpp"
#include "ptx/weld.hpp"

namespace holdfast::detail::optimize {

/// A fused kernel before it is assembled.
struct Draft {
  ptx::Weld text{};
  ir::Weld weld{};
};

/// `mentions` counts the uses of each buffer in the whole graph. It is empty in a body, where
/// scratch may carry a value to the next round.
Draft draft_weld(Calls& calls, std::span<const Lane> lanes, std::span<const std::size_t> mentions);

/// Numbered as they were added. A kernel is null until it is assembled, and if that fails.
struct WeldKernel {
  std::size_t number;
  code::KernelPointer kernel{};
};
using WeldKernels = std::map<ptx::Weld, WeldKernel>;
void assemble_welds(WeldKernels& kernels, code::Architecture gpu);

}  // namespace holdfast::detail::optimize
