// A C function as a host node. It runs on CUDA's thread, and needs no lock.
#pragma once

#include "reader.hpp"

namespace holdfast::detail::python {

/// One on its way into a graph.
class CFunction {
 public:
  /// Nothing unless `function` is one of ctypes', cffi's or Numba's, and runs no Python.
  static std::optional<CFunction> from(nb::handle function, const nb::tuple& arguments,
                                       const Reader& reader);

  /// Refers to this.
  [[nodiscard]] Function function() const {
    return {.taken = closure_, .only_reads = only_reads_.get(), .where = where_};
  }

  std::vector<Argument> operands;

 private:
  std::shared_ptr<Closure> closure_;
  std::unique_ptr<bool[]> only_reads_;
  Where where_;
};

/// `function`; or for a callback of ctypes' or cffi's, one that gives it pointers for arrays.
nb::object callable_with_arrays(nb::handle function);

}  // namespace holdfast::detail::python
