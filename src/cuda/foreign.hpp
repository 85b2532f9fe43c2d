// Kernels that are compiled into the program, or that somebody else loaded. Each gets its code, if
// that can be found.
#pragma once

#include <holdfast/detail/first_argument.hpp>

#include "code/kernel.hpp"
#include "compile/foreign/compiled_in.hpp"
#include "cuda/driver.hpp"

namespace holdfast::detail::cuda {

code::KernelPointer linked_kernel(const LinkedKernel& linked);

/// Throws `GraphError` unless the driver agrees on the parameters' sizes.
code::KernelPointer adopted_kernel(cudaKernel_t handle, std::span<const Parameter> parameters,
                                   Owner owner, Where where);

/// Of `kernel` or, if that is null, of a function in the current context. `stub` may be null.
compile::LoadedModule module_of(CUfunction function, CUkernel kernel, const void* stub);

/// Without its code, and with only the sizes of its parameters.
code::Kernel describe_loaded(CUfunction function, CUkernel kernel);

}  // namespace holdfast::detail::cuda
