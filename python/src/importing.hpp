// Graphs and kernels that frameworks have made. `_importing.py` finds their memory, and
// `_compiled.py` their code.
#pragma once

#include "objects.hpp"

namespace holdfast::detail::python {

GraphObject from_capture(nb::handle function, const nb::args& arguments,
                         const nb::kwargs& keywords);
GraphObject from_native(nb::handle graph, const nb::kwargs& arrays);

/// From a `_compiled.Code`. Among the `types`, `int` and `float` have the size that the code has.
KernelObject kernel_from(nb::handle code, nb::handle types, Where where);

}  // namespace holdfast::detail::python
