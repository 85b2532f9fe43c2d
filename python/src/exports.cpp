#include "exports.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "api/located.hpp"
#include "bindings/hints.hpp"
#include "dtypes.hpp"
#include "exec/exec.hpp"
#include "launches.hpp"

namespace holdfast::detail::python {
namespace {

using namespace nb::literals;
using Pair = std::pair<int, int>;

/// Puts what the memory's exec has queued before `stream`'s next work; for host memory, waits for
/// it. False if nothing is queued.
bool settle(const MemoryObject& memory, cudaStream_t stream, Where where) {
  const auto* exec = memory.companion ? inside_of<ExecObject>(memory.companion) : nullptr;
  if (exec == nullptr || !exec->pointer()) return false;
  const Space space = memory->space;
  return unlocked(*exec, [&](GraphExec& inside) {
    if (space == Space::host) return wait_for(inside, where), false;
    Internals::inside(inside)->refuse_reentry(where);
    return api::at(where, [&] { return Internals::inside(inside)->precede(stream); });
  });
}

/// For what the collector cannot see into.
Owner owner_of(const MemoryObject& memory) {
  if (!memory.shares.need_pin()) return memory->handle.origin;
  return std::make_shared<std::pair<Owner, Owner>>(memory->handle.origin, memory.shares.pin());
}

Pair dlpack_device(const MemoryObject& memory) {
  if (memory->space == Space::host) return {nb::device::cpu::value, 0};
  const Where where = here();
  return unlocked(memory, [&](const Region& region) {
    return api::at(where, [&] {
      cudaPointerAttributes found{};
      region.count == 0 ? cuda::call<cudaGetDevice>(&found.device)
                        : cuda::call<cudaPointerGetAttributes>(
                              &found, static_cast<const void*>(address_of(region)));
      return Pair{nb::device::cuda::value, found.device};
    });
  });
}

template <class... Traits>
nb::object array_over(const void* data, const std::vector<std::size_t>& shape,
                      nb::dlpack::dtype dtype, Pair device, bool read_only, Owner owner) {
  const nb::capsule keeper = capsule_of(std::move(owner));
  const auto make = [&]<class... More>() -> nb::object {
    return nb::ndarray<Traits..., More...>(const_cast<void*>(data), shape.size(), shape.data(),
                                           keeper, nullptr, dtype, device.first, device.second)
        .cast(nb::rv_policy::reference);
  };
  return read_only ? make.template operator()<nb::ro>() : make.template operator()<>();
}

hint::Any dlpack(const MemoryObject& memory, std::optional<std::intptr_t> stream,
                 std::optional<Pair> max_version, std::optional<Pair> dl_device,
                 std::optional<bool> copy) {
  const Where where = here();
  const Pair device = dlpack_device(memory);
  if (copy.value_or(false) || dl_device.value_or(device) != device)
    throw nb::buffer_error(
        "Holdfast's memory is only shared, never copied; copy the array afterwards");
  if (memory->read_only && max_version.value_or(Pair{}).first < 1)
    throw nb::buffer_error("this memory is read-only, which DLPack cannot say before version 1.0");
  const nb::object array = array_over<nb::array_api>(
      exported(memory), memory.dimensions.empty() ? Dimensions{memory->count} : memory.dimensions,
      dlpack_dtype_of(memory->element, where), device, memory->read_only, owner_of(memory));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the protocol's 1 is CUDA's legacy stream
  if (stream != -1) settle(memory, reinterpret_cast<cudaStream_t>(stream.value_or(1)), where);
  return nb::borrow<hint::Any>(array.attr("__dlpack__")("max_version"_a = max_version));
}

nb::dict cuda_array_interface(const MemoryObject& memory) {
  if (memory->space != Space::device) throw nb::attribute_error("this memory is on the host");
  const Where where = here();
  const nb::object dtype = numpy_dtype_of(memory->element, where);
  nb::dict interface;
  interface["version"] = 3;
  interface["shape"] = shape_tuple(memory.dimensions, memory->count);
  interface["typestr"] = dtype.attr("str");
  interface["descr"] = dtype.attr("descr");
  interface["strides"] = nb::none();
  interface["data"] =
      nb::make_tuple(memory->count == 0 ? 0 : reinterpret_cast<std::uintptr_t>(exported(memory)),
                     memory->read_only);
  interface["stream"] = settle(memory, cudaStreamLegacy, where) ? std::optional(1) : std::nullopt;
  return interface;
}

hint::Array to_numpy(const MemoryObject& memory, const hint::DType& dtype,
                     std::optional<bool> copy) {
  const Where where = here();
  if (memory->space != Space::host)
    core::fail(where, "this memory is on the device; read it through an exec");
  settle(memory, nullptr, where);
  const nb::object view = numpy_view(exported(memory), memory->count, memory->element,
                                     memory->read_only, owner_of(memory), where);
  return nb::borrow<hint::Array>(nb::module_::import_("numpy").attr(
      copy.value_or(false) ? "array" : "asarray")(reshaped(view, memory.dimensions), dtype));
}

}  // namespace

const void* exported(const MemoryObject& memory) {
  memory.shares.check_loans();
  cuda::Pool::note_export(address_of(*memory));
  return address_of(*memory);
}

nb::object numpy_view(const void* data, std::size_t count, const Type* element, bool read_only,
                      Owner owner, Where where) {
  const nb::object dtype = numpy_dtype_of(element, where);
  if (count == 0) return nb::module_::import_("numpy").attr("empty")(0, dtype);
  return array_over<nb::numpy>(data, {count * element->size}, nb::dtype<std::uint8_t>(),
                               {nb::device::cpu::value, 0}, read_only, std::move(owner))
      .attr("view")(dtype);
}

void bind_exports(nb::class_<MemoryObject, BufferObject>& memory) {
  memory.def("__dlpack_device__", &dlpack_device)
      .def("__dlpack__", &dlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def_prop_ro("__cuda_array_interface__",
                   [](const MemoryObject& self) {
                     return nb::borrow<hint::Any>(cuda_array_interface(self));
                   })
      .def("__array__", &to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none());
}

}  // namespace holdfast::detail::python
