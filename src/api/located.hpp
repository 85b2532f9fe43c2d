// What every public call that reaches CUDA has in common.
#pragma once

#include "cuda/call.hpp"
#include "lifetime/release.hpp"

namespace holdfast::detail::api {

/// Runs `work`, giving a CUDA failure the user's line. Refuses inside a host callback, where CUDA
/// would refuse too, or deadlock.
template <class Work>
decltype(auto) at(Where where, const Work& work) {
  if (lifetime::InCallback::active()) {
    core::fail(
        where,
        "this cannot be called from inside a host node or callback, where CUDA may not be used");
  }
  try {
    return work();
  } catch (const cuda::Failure& failure) {
    throw CudaError(core::cat(core::place(where), ": ", failure.what()), failure.code());
  }
}

}  // namespace holdfast::detail::api
