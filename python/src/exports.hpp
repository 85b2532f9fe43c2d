// Memory, given to other libraries without a copy.
#pragma once

#include "objects.hpp"

namespace holdfast::detail::python {

/// A NumPy array over host memory, which keeps `owner`.
nb::object numpy_view(const void* data, std::size_t count, const Type* element, bool read_only,
                      Owner owner, Where where);

/// Its address, for another library.
const void* exported(const MemoryObject& memory);

/// Adds DLPack, the CUDA array interface and `__array__`.
void bind_exports(nb::class_<MemoryObject, BufferObject>& memory);

}  // namespace holdfast::detail::python
