// First arguments of the builder's variadic calls. Each notes the caller's line, and refuses at
// compile time what can be refused then.
#pragma once

#include <holdfast/detail/argument.hpp>
#include <holdfast/module.hpp>

#include <cuda_runtime_api.h>

#include <span>

namespace holdfast::detail {

/// A kernel compiled by nvcc. Only the CUDA runtime that it was linked with knows its address, so
/// that runtime's lookup function comes along.
struct LinkedKernel {
  const void* address = nullptr;
  cudaError_t (*look_up)(cudaKernel_t*, const void*) = nullptr;
  std::span<const Parameter> parameters{};
};

struct AnyKernel {
  std::shared_ptr<const code::Kernel> compiled{};
  LinkedKernel linked{};
  Where where{};
};

template <class P, class A>
constexpr void check_kernel_argument() {
  using Given = ValueOf<A>;
  if constexpr (AnyBuffer<A>) {
    static_assert(BufferIn<A, Space::device>,
                  "holdfast: a kernel cannot take a host buffer; upload it first");
    static_assert(std::is_pointer_v<P> && std::is_convertible_v<typename A::element_type*, P>,
                  "holdfast: this buffer's element type or constness does not suit the kernel's "
                  "parameter");
  } else if constexpr (std::is_arithmetic_v<P> && std::is_arithmetic_v<Given>) {
    static_assert(
        std::is_floating_point_v<P> || !std::is_floating_point_v<Given>,
        "holdfast: a floating-point value does not convert to an integer; round it first");
  } else if constexpr (!Borrowing<A>) {  // value_of has the advice for those
    static_assert(std::is_pointer_v<P> ? std::is_convertible_v<Given, P>
                                       : std::is_same_v<P, Given> ||
                                             (std::is_integral_v<P> && std::is_enum_v<Given>),
                  "holdfast: this argument's type is not the type of the kernel's parameter");
  }
}

template <class... A>
struct KernelFor : AnyKernel {
  KernelFor(const Kernel& kernel, Where call = Where::current())
      : AnyKernel{Internals::inside(kernel), {}, call} {}

  template <class... P>
  KernelFor(void (*kernel)(P...), Where call = Where::current())
      : AnyKernel{{},
                  {reinterpret_cast<const void*>(kernel),
                   static_cast<decltype(LinkedKernel::look_up)>(&cudaGetKernel),
                   parameters_of_kernel<P...>()},
                  call} {
    static_assert(sizeof...(P) == sizeof...(A),
                  "holdfast: the kernel takes a different number of arguments");
    if constexpr (sizeof...(P) == sizeof...(A)) (check_kernel_argument<P, A>(), ...);
  }
};

struct LocatedRegion {
  template <class T, Space S>
  LocatedRegion(const Buffer<T, S>& buffer, Where call = Where::current())
      : region(region_of(buffer)), where(call) {}
  const Region& region;
  Where where;
};

/// Where a transform writes.
struct Output : LocatedRegion {
  template <class T, Space S>
  Output(const Buffer<T, S>& buffer, Where call = Where::current()) : LocatedRegion(buffer, call) {
    static_assert(S == Space::device, "holdfast: a transform writes to a device buffer");
    static_assert(!std::is_const_v<T>, "holdfast: the destination is read-only");
  }
};

/// What a branch, a switch or a loop tests.
struct Flag : LocatedRegion {
  template <class T, Space S>
  Flag(const Buffer<T, S>& buffer, Where call = Where::current()) : LocatedRegion(buffer, call) {
    static_assert(S == Space::device && (std::is_integral_v<T> || std::is_enum_v<T>),
                  "holdfast: a flag or an index is a device buffer of one integer or bool");
  }
};

}  // namespace holdfast::detail
