// Kernels that are compiled into the program, or that somebody else loaded.
#pragma once

#include "code/kernel.hpp"

namespace holdfast::detail::cuda {

/// Its name is looked up when it is first shown.
code::KernelPointer linked_kernel(const LinkedKernel& linked);

/// Throws `GraphError` unless the driver agrees on the parameters' sizes.
code::KernelPointer adopted_kernel(cudaKernel_t handle, std::span<const Parameter> parameters,
                                   Owner owner, Where where);

}  // namespace holdfast::detail::cuda
