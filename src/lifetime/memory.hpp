// Memory that is kept after its last use, because giving it back waits for the GPU, and the moments
// at which it is given back.
#pragma once

#include "cuda/handles.hpp"

namespace holdfast::detail::lifetime {

/// Pooled memory whose release has the release thread trim a pool that grew past its bound.
std::shared_ptr<const cuda::Block> allocate(const cuda::ContextPointer& context, Space space,
                                            std::size_t bytes);

/// Takes over an idle exec of `steps` steps that has conditional nodes. Never waits.
void park(const cuda::ContextPointer& context, cuda::GraphExec& exec, std::size_t steps) noexcept;

/// For a call that may wait anyway: destroys the parked execs if they have become many.
void limit_parked_execs(cuda::Context& context) noexcept;

/// Gives back to CUDA what is kept, and what is held only for work that has ended. The context must
/// be current.
void reclaim(cuda::Context& context);

/// Runs `work` and, if CUDA is out of memory, once more after `reclaim`.
template <class Work>
auto retrying_if_full(cuda::Context& context, const Work& work) {
  try {
    return work();
  } catch (const cuda::Failure& failure) {
    if (failure.code() != cudaErrorMemoryAllocation) throw;
  }
  reclaim(context);
  return work();
}

/// What the public `drain` does.
void drain(Where where);

}  // namespace holdfast::detail::lifetime
