// Any Python object, under a name for signatures and stubs. Holdfast checks arguments itself, so
// that a refusal names the cause and the user's line.
#pragma once

#include "interpreter.hpp"

namespace holdfast::detail::python::hint {

constexpr bool accepts(PyObject* /*object*/) { return true; }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define HOLDFAST_HINT(Class, text)                  \
  class Class : public nb::object {                 \
    NB_OBJECT_DEFAULT(Class, object, text, accepts) \
  }
// NOLINTEND(bugprone-macro-parentheses)

HOLDFAST_HINT(Any, "typing.Any");
HOLDFAST_HINT(Array, "holdfast._types.NDArray");
HOLDFAST_HINT(Body, "holdfast._types.Body");
HOLDFAST_HINT(Buffer, "holdfast._types.BufferLike");
HOLDFAST_HINT(Compiler, "holdfast._types.CompilerLike");
HOLDFAST_HINT(Contents, "holdfast._types.Contents");
HOLDFAST_HINT(CountOrContents, "holdfast._types.CountOrContents");
HOLDFAST_HINT(Dim, "holdfast._types.Dim");
HOLDFAST_HINT(DType, "holdfast._types.DTypeLike");
HOLDFAST_HINT(Function, "holdfast._types.Function");
HOLDFAST_HINT(Integer, "holdfast._types.Integer");
HOLDFAST_HINT(Key, "holdfast._types.Key");
HOLDFAST_HINT(Lengths, "tuple[int, ...]");
HOLDFAST_HINT(Number, "holdfast._types.Number");
HOLDFAST_HINT(Order, "holdfast._types.OrderLike");
HOLDFAST_HINT(Self, "typing_extensions.Self");
HOLDFAST_HINT(Shape, "holdfast._types.ShapeLike");
HOLDFAST_HINT(Size, "holdfast._types.Size");
HOLDFAST_HINT(Stream, "holdfast._types.StreamLike");
HOLDFAST_HINT(Ties, "holdfast._types.Ties");

#undef HOLDFAST_HINT

}  // namespace holdfast::detail::python::hint
