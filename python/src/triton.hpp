// Triton's compiled kernels: PTX, and what Triton assumed of the arguments when it made that.
#pragma once

#include "reader.hpp"

namespace holdfast::detail::python {

/// How a call that the user writes becomes a launch of the PTX.
struct TritonLaunch {
  struct Formal {
    std::string name;
    /// The `repr` of the value that was compiled in, in place of a parameter; or empty.
    std::string fixed;
  };
  std::vector<Formal> formals;
  nb::tuple defaults{};             // of the last of those
  std::size_t unused_pointers = 0;  // that Triton adds after them
  std::size_t threads = 0;
  std::size_t shared_bytes = 0;
  bool cooperative = false;

  /// From a grid, or from a `Shape` that does not contradict the kernel.
  [[nodiscard]] Shape shape(nb::handle given, const Reader& reader) const;
  /// One for each parameter of the PTX.
  [[nodiscard]] nb::tuple arguments(nb::tuple given, nb::handle premises, Where where) const;
};

KernelObject from_triton(nb::handle compiled, Where where);

}  // namespace holdfast::detail::python
