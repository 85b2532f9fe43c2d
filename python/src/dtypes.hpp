// Between dtypes and the library's types, and between Python's numbers and its values.
#pragma once

#include <nanobind/ndarray.h>

#include "core/type.hpp"
#include "interpreter.hpp"

namespace holdfast::detail::python {

/// Of what NumPy takes for a dtype, a dtype of PyTorch's, a name such as "bfloat16", or a
/// `holdfast.Pointer`, which NumPy sees as an integer.
const Type* type_from(nb::handle dtype, Where where);
const Type* type_from(nb::dlpack::dtype dtype, Where where);

bool is_struct(const Type* type);

/// A NumPy dtype; or its name, if NumPy lacks it.
nb::object dtype_of(const Type* type);
/// Throws if NumPy lacks it.
nb::object numpy_dtype_of(const Type* type, Where where);
/// Throws for a struct.
nb::dlpack::dtype dlpack_dtype_of(const Type* type, Where where);

/// A kernel's parameter, from a dtype or a `holdfast.Pointer`.
Parameter parameter_from(nb::handle stated, Where where);

/// A number, a NumPy scalar or `None`. If `wanted` is not a built-in type of C++, a plain number or
/// tuple is made one of those here; the library does all other conversions.
Value value_from(nb::handle object, const Type* wanted, Where where);
/// The same, converted to `type`.
Value value_as(nb::handle object, const Type* type, const char* what, Where where);
nb::object object_of(const Type* type, const void* value, Where where);

}  // namespace holdfast::detail::python
