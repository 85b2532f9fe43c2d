// Exceptions, on their way between the two languages.
#pragma once

#include "shares.hpp"

namespace holdfast::detail::python {

/// A Python exception with its traceback. Unlike `nb::python_error`, it may outlive the
/// interpreter.
class Raised : public std::runtime_error {
 public:
  explicit Raised(const nb::python_error& error);
  void restore() const;
  [[nodiscard]] const ReferencePointer& exception() const { return exception_; }

 private:
  ReferencePointer exception_;
};

/// A function's turn came after `shut_down`. Only a wait raises this; it is not worth a report.
class NotCalled : public Error {
 public:
  using Error::Error;
};

/// `str(object)`, in UTF-8.
std::string text_of(nb::handle object);

/// Runs `work`, which calls Python to make sense of an argument. What that raises about the
/// argument becomes a `GraphError` at the user's line.
template <class Work>
auto blaming(Where where, const Work& work) {
  try {
    return work();
  } catch (const nb::python_error& error) {
    if (error.matches(PyExc_TypeError)) core::fail<core::WrongType>(where, text_of(error.value()));
    for (PyObject* kind : {PyExc_ValueError, PyExc_OverflowError, PyExc_BufferError}) {
      if (error.matches(kind)) core::fail(where, text_of(error.value()));
    }
    throw;
  }
}

/// Makes the library's errors Python's, and sends those that nobody waits for to
/// `sys.unraisablehook`.
void translate_errors();

}  // namespace holdfast::detail::python
