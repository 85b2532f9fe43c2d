#include "arrays.hpp"

#include <holdfast/memory.hpp>

#include <gsl/util>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "api/located.hpp"
#include "dtypes.hpp"
#include "errors.hpp"
#include "lifetime/streams.hpp"
#include "reader.hpp"

namespace holdfast::detail::python {
namespace {

using namespace nb::literals;
using Extents = std::span<const std::int64_t>;

constexpr const char* cuda_interface = "__cuda_array_interface__";

/// `strides` are in `unit`s to an element, and may be absent.
std::size_t count_if_contiguous(nb::handle object, Extents shape, const std::int64_t* strides,
                                std::size_t unit, Where where) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  std::size_t count = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (strides != nullptr && shape[axis] != 1 &&
        static_cast<std::size_t>(strides[axis]) != count * unit) {
      core::fail(where, "this ", class_name(object),
                 " is not contiguous in C order: it has shape (", core::join(shape, ", "),
                 ") and strides (", core::join(Extents(strides, shape.size()), ", "),
                 "); pass a contiguous copy");
    }
    count *= static_cast<std::size_t>(shape[axis]);
  }
  return count;
}

Array from_numpy(nb::handle object, Where where) {
  const Type* element = type_from(object.attr("dtype"), where);
  Py_buffer view;
  if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_STRIDES) != 0) throw nb::python_error();
  const auto release = gsl::finally([&] { PyBuffer_Release(&view); });
  const Extents shape(view.shape, static_cast<std::size_t>(view.ndim));
  return {view.buf,
          count_if_contiguous(object, shape, view.strides, element->size, where),
          element,
          Space::host,
          view.readonly != 0,
          nb::borrow(object),
          {},
          dimensions_of(shape)};
}

/// DLPack's `DLManagedTensorVersioned`.
struct Versioned {
  std::uint32_t major, minor;
  void* context;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;

  static constexpr std::uint64_t read_only = 1;
  static constexpr std::uint64_t is_copied = 2;
};

nb::object dlpack_capsule(nb::handle object, nb::handle stream) {
  try {
    return call_python(object.attr("__dlpack__"), "stream"_a = stream,
                       "max_version"_a = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return call_python(object.attr("__dlpack__"),
                       "stream"_a = stream);  // as the protocol has it, before 1.0
  }
}

Space space_of(std::int32_t device, Where where) {
  if (device == nb::device::cpu::value || device == nb::device::cuda_host::value)
    return Space::host;
  if (device == nb::device::cuda::value || device == nb::device::cuda_managed::value)
    return Space::device;
  core::fail(where, "this array is on a device that is not CUDA's (DLPack device type ", device,
             ')');
}

/// The capsule is left unconsumed, so that it frees the array itself. Unless launches follow the
/// array's own stream, its producer is asked to put that before the default stream.
Array from_dlpack(nb::handle object, bool is_followed, Where where) {
  // JAX's arrays are immutable, and are computed on a stream that users cannot launch on.
  const bool is_future = nb::hasattr(object, "block_until_ready");
  if (is_future) call_python(object.attr("block_until_ready"));
  const bool may_be_cuda = !is_future && nb::hasattr(object.type(), cuda_interface);

  Array array{
      .read_only = is_future,
      .keeper = dlpack_capsule(object, is_followed ? nb::object(nb::int_(-1)) : nb::none())};

  const bool is_versioned = PyCapsule_IsValid(array.keeper.ptr(), "dltensor_versioned") != 0;
  const void* held =
      PyCapsule_GetPointer(array.keeper.ptr(), is_versioned ? "dltensor_versioned" : "dltensor");
  if (held == nullptr) throw nb::python_error();
  const auto* tensor = static_cast<const nb::dlpack::dltensor*>(held);
  if (is_versioned) {
    const auto& versioned = *static_cast<const Versioned*>(held);
    if (versioned.major != 1)
      core::fail(where, "this array speaks DLPack ", versioned.major, ", not 1");
    if ((versioned.flags & Versioned::is_copied) != 0)
      core::fail(where, "this ", class_name(object),
                 " gives out a copy of itself, so writes to it would be lost");
    array.read_only = array.read_only || (versioned.flags & Versioned::read_only) != 0;
    tensor = &versioned.tensor;
  }
  array.space = space_of(tensor->device.device_type, where);
  if (!is_versioned && may_be_cuda && array.space == Space::device) {
    const nb::object interface = nb::getattr(object, cuda_interface, nb::none());
    array.read_only = !interface.is_none() && nb::cast<bool>(interface["data"][1]);
  }
  array.data = static_cast<std::byte*>(tensor->data) + tensor->byte_offset;
  array.element = type_from(tensor->dtype, where);
  const Extents shape(tensor->shape, static_cast<std::size_t>(tensor->ndim));
  array.count = count_if_contiguous(object, shape, tensor->strides, 1, where);
  array.dimensions = dimensions_of(shape);
  return array;
}

Array from_cuda_interface(nb::handle object, nb::handle interface, Where where) {
  const auto entry = [&](const char* key) { return interface.attr("get")(key); };
  if (!entry("mask").is_none())
    core::fail(where, "this ", class_name(object), " has a mask, which kernels would ignore");
  const Type* element = type_from(call_python(helper("_dtypes", "of_interface"), interface), where);
  const auto shape = nb::cast<std::vector<std::int64_t>>(interface["shape"]);
  const auto strides = entry("strides").is_none()
                           ? std::vector<std::int64_t>()
                           : nb::cast<std::vector<std::int64_t>>(entry("strides"));
  if (!strides.empty() && strides.size() != shape.size())
    core::fail(where, "this ", class_name(object), " has not one stride for each axis");
  const std::size_t count = count_if_contiguous(
      object, shape, strides.empty() ? nullptr : strides.data(), element->size, where);
  if (!entry("stream").is_none()) {  // the protocol asks for this
    auto* const stream = static_cast<cudaStream_t>(address_from(entry("stream")));
    unlocked([&] {
      api::at(where, [&] {
        if (!lifetime::is_capturing(stream)) cuda::wait_for(stream);
      });
    });
  }
  return {address_from(interface["data"][0]),
          count,
          element,
          Space::device,
          nb::cast<bool>(interface["data"][1]),
          nb::borrow(object),
          {},
          dimensions_of(shape)};
}

std::optional<Array> by_any_protocol(nb::handle object, Where where) {
  if (nb::hasattr(object.type(), "__array_struct__")) {  // NumPy's scalars have that too
    if (!nb::hasattr(object, "__dlpack__")) return std::nullopt;
    if (nb::hasattr(object.type(), "mask"))
      core::fail(where, "this ", class_name(object), " has a mask, which kernels would ignore");
    return from_numpy(object, where);
  }
  if (nb::hasattr(object, "__dlpack__")) {
    const nb::object lent = call_python(helper("_frameworks", "lend"), object);
    if (lent.is_none()) return from_dlpack(object, false, where);
    Array array = from_dlpack(lent.attr("exporter"), nb::cast<bool>(lent.attr("on_device")), where);
    array.keeper = lent.attr("anchor");
    array.lent = lent;
    return array;
  }
  const nb::object interface = nb::getattr(object, cuda_interface, nb::none());
  if (interface.is_none()) return std::nullopt;
  return from_cuda_interface(object, interface, where);
}

}  // namespace

Region Array::region(Owner owner, Where where) const {
  if (reinterpret_cast<std::uintptr_t>(data) % element->alignment != 0)
    core::fail(where, "this array is not aligned for ", core::spell(*element));
  Region region = wrap(space, element, data, count, std::move(owner), where);
  region.read_only = read_only;
  return region;
}

std::optional<Array> array_from(nb::handle object, Where where) {
  if (nb::isinstance<nb::float_>(object) || nb::isinstance<nb::int_>(object)) return std::nullopt;
  // PyTorch may keep a sign or a conjugation beside the bytes, and DLPack cannot say so.
  for (const char* pending : {"is_neg", "is_conj"}) {
    const nb::object ask = nb::getattr(object.type(), pending, nb::none());
    if (!ask.is_none() && call_python(ask, object).is(Py_True))
      core::fail(where, "this tensor has ", pending,
                 "() set, so its bytes are not its values; pass a clone");
  }
  return blaming(where, [&] { return by_any_protocol(object, where); });
}

Dimensions dimensions_in(nb::handle object, Where where) {
  if (const auto* buffer = inside_of<BufferObject>(object)) return buffer->dimensions;
  const nb::object shape = nb::getattr(object, "shape", nb::none());
  return nb::isinstance<nb::tuple>(shape) ? size_from(shape, where).dimensions : Dimensions();
}

bool is_size(nb::handle object) { return nb::isinstance<nb::tuple>(object) || is_index(object); }

Size size_from(nb::handle object, Where where) {
  Shares none;
  const Reader reader(none, where);
  if (!nb::isinstance<nb::tuple>(object)) return {reader.size(object)};
  Size size{1};
  for (const nb::handle length : object) {
    if (!is_index(length))
      core::fail<core::WrongType>(where, "a tuple is a shape, so it holds integers and not ",
                                  class_name(length), "; give contents as a list");
    if (__builtin_mul_overflow(size.count, size.dimensions.emplace_back(reader.size(length)),
                               &size.count))
      core::fail(where, text_of(object), " is not a possible shape");
  }
  return {size.count, dimensions_of(size.dimensions)};
}

Elements elements_from(nb::handle object, const Type* element, Where where) {
  if (inside_of<BufferObject>(object) != nullptr && inside_of<MemoryObject>(object) == nullptr)
    core::fail(where, "a buffer has contents only in an exec; add a copy node, or read it first");
  std::optional<Array> array = array_from(object, where);
  if (!array) {
    const nb::object dtype = element != nullptr ? numpy_dtype_of(element, where) : nb::none();
    array = blaming(where, [&] {
      return from_numpy(call_python(helper("_dtypes", "array_of"), object, dtype), where);
    });
  }
  if (array->space != Space::host)
    core::fail(where, "this ", class_name(object),
               " is on the device; pass it to a node, or bind it");
  if (element != nullptr && element->kind == Kind::pointer &&
      array->element == type_of<std::uint64_t>)
    array->element = element;
  if (element != nullptr && !core::same_type(*element, *array->element)) {
    core::fail<core::WrongType>(where, "expected elements of ", text_of(dtype_of(element)),
                                ", got ", text_of(dtype_of(array->element)));
  }
  return {{array->data, array->count, array->element}, array->keeper, array->dimensions};
}

}  // namespace holdfast::detail::python
