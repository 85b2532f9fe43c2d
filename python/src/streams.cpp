// Other libraries' streams, known by what they offer.
#include "core/immortal.hpp"
#include "reader.hpp"

namespace holdfast::detail::python {
namespace {

/// How one class gives its handle. A failed lookup would cost more than a launch, so it is kept.
struct Way {
  nb::object type;
  nb::object attribute{};  // none for `__cuda_stream__`
};

Way way_of(nb::handle stream) {
  Way way{nb::borrow(stream.type())};
  if (nb::hasattr(stream, "cuda_stream")) {  // PyTorch
    way.attribute = nb::steal(PyUnicode_InternFromString("cuda_stream"));
  } else if (nb::hasattr(stream, "ptr") && nb::hasattr(stream, "wait_event")) {  // CuPy
    way.attribute = nb::steal(PyUnicode_InternFromString("ptr"));
  } else if (!nb::hasattr(stream, "__cuda_stream__")) {
    core::fail<core::WrongType>(here(), "expected a stream or its handle as an integer, got ",
                                class_name(stream));
  }
  return way;
}

}  // namespace

cudaStream_t stream_from(nb::handle object) {
  if (object.is_none()) return nullptr;
  if (PyIndex_Check(object.ptr()) != 0 && is_index(object))
    return static_cast<cudaStream_t>(address_from(object));
  auto& last = core::immortal<Way>();
  if (!last.type.is(object.type())) last = way_of(object);
  const nb::object attribute = last.attribute;
  return static_cast<cudaStream_t>(
      address_from(attribute ? nb::getattr(object, attribute)
                             : nb::object(object.attr("__cuda_stream__")()[1])));
}

}  // namespace holdfast::detail::python
