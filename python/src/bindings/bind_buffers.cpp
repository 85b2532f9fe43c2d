// Buffers, windows and memory.
#include "arrays.hpp"
#include "bindings/bindings.hpp"
#include "dtypes.hpp"
#include "exports.hpp"

namespace holdfast::detail::python {
namespace {

using Self = nb::handle_t<BufferObject>;
using Part = hint::Self;

const BufferObject& buffer_in(nb::handle self) { return nb::cast<const BufferObject&>(self); }

/// `make(region, reader)` as a part of `self`. A part of memory is memory, unless it is a window.
template <class Make>
Part part_of(nb::handle self, const Make& make, const Dimensions& dimensions = {}) {
  const BufferObject& whole = buffer_in(self);
  Shares shares = whole.shares;
  Region region = make(*whole, Reader(shares, here()));
  if (region.window || inside_of<MemoryObject>(self) == nullptr)
    return nb::borrow<Part>(
        nb::cast(BufferObject(std::move(region), std::move(shares), dimensions)));
  MemoryObject memory(std::move(region), std::move(shares), dimensions);
  memory.companion = whole.companion;
  return nb::borrow<Part>(nb::cast(std::move(memory)));
}

Part slice_of(Self self, const hint::Integer& offset, const hint::Integer& count) {
  return part_of(self, [&](const Region& whole, const Reader& reader) {
    return window(whole, reader.integer(offset), reader.integer(count), reader.where);
  });
}

Part flat_subscript(Self self, const nb::slice& range) {
  return part_of(self, [&](const Region& whole, const Reader& reader) {
    const nb::object step = range.attr("step");
    if (!step.is_none() && !step.equal(nb::int_(1)))
      core::fail(reader.where, "a buffer is contiguous, so its slices have no step");
    // Unlike a list's, a slice that does not fit is an error.
    const nb::object length = whole.window ? self.attr("count")() : nb::int_(whole.count);
    const auto end = [&](const char* name, const nb::object& otherwise) {
      const nb::object given = range.attr(name);
      if (given.is_none()) return otherwise;
      return is_index(given) && given < nb::int_(0) ? length + nb::int_(given) : given;
    };
    const nb::object start = end("start", nb::int_(0));
    const nb::object stop = end("stop", length);
    const Integer offset = reader.integer(start);
    std::ignore = reader.integer(stop);
    const bool from_start = !offset.varies && offset.bits == 0;
    return window(whole, offset, reader.integer(from_start ? stop : stop - start), reader.where);
  });
}

Part subscript(Self self, const hint::Key& key) {
  const BufferObject& whole = buffer_in(self);
  // A lone range counts elements, as `slice` does, whatever the shape. Rows are `x[a:b, :]`.
  if (nb::isinstance<nb::slice>(key)) return flat_subscript(self, nb::borrow<nb::slice>(key));
  const nb::object found = blaming(here(), [&] {
    return call_python(helper("_shapes", "select"), shape_tuple(whole.dimensions, whole->count),
                       key);
  });
  return part_of(
      self,
      [&](const Region& all, const Reader& reader) {
        return window(all, reader.integer(found[0]), reader.integer(found[1]), reader.where);
      },
      size_from(found[2], here()).dimensions);
}

Part reshape(Self self, const nb::args& lengths) {
  const Region& region = *buffer_in(self);
  if (region.window) core::fail(here(), "a window's size changes, so it has no shape");
  const nb::object shape = blaming(
      here(), [&] { return call_python(helper("_shapes", "fitted"), region.count, lengths); });
  return part_of(
      self, [](const Region& all, const Reader& /*reader*/) { return all; },
      size_from(shape, here()).dimensions);
}

Part view_as(Self self, const hint::DType& dtype) {
  const Type* const element = type_from(dtype, here());
  Dimensions dimensions = buffer_in(self).dimensions;
  // As in NumPy, the last length changes.
  const std::size_t row =
      dimensions.empty() ? 1 : dimensions.back() * buffer_in(self)->element->size;
  row % element->size == 0 && !dimensions.empty() ? void(dimensions.back() = row / element->size)
                                                  : dimensions.clear();
  return part_of(
      self,
      [&](const Region& whole, const Reader& reader) {
        return detail::cast(whole, element, reader.where);
      },
      dimensions);
}

std::string describe(Self self) {
  const Region& region = *buffer_in(self);
  const Dimensions& dimensions = buffer_in(self).dimensions;
  return core::cat("<holdfast.", inside_of<MemoryObject>(self) != nullptr ? "Memory" : "Buffer",
                   ": ", region.window ? "up to " : "",
                   dimensions.empty() ? core::cat(region.count) : core::join(dimensions, " x "),
                   " of ", nb::str(dtype_of(region.element)).c_str(),
                   region.space == Space::device ? " on the device" : " on the host",
                   region.read_only ? ", read-only>" : ">");
}

template <Space S>
MemoryObject allocate_in(const hint::CountOrContents& contents, const hint::DType& dtype) {
  Shares none;
  const Reader reader(none, here());
  const Type* element = dtype.is_none() ? nullptr : type_from(dtype, reader.where);
  if (!is_size(contents)) {
    const Elements elements = elements_from(contents, element, reader.where);
    return MemoryObject(unlocked([&] { return allocate_copy(S, elements.contents, reader.where); }),
                        {}, elements.dimensions);
  }
  if (element == nullptr)
    core::fail<core::WrongType>(reader.where, "a count needs a dtype, as does a shape");
  const Size size = size_from(contents, reader.where);
  return MemoryObject(unlocked([&] { return allocate(S, element, size.count, reader.where); }), {},
                      size.dimensions);
}

MemoryObject memory_over(const Array& array, Where where) {
  Shares shares;
  Region region = Reader(shares, where).region(array);
  return MemoryObject(std::move(region), std::move(shares), array.dimensions);
}

MemoryObject adopt(const hint::Buffer& array) {
  const Where where = here();
  if (const auto* memory = inside_of<MemoryObject>(array))
    return MemoryObject(**memory, memory->shares, memory->dimensions);
  const std::optional<Array> found = array_from(array, where);
  if (!found) core::fail<core::WrongType>(where, "expected an array, got ", class_name(array));
  return memory_over(*found, where);
}

MemoryObject adopt_address(const hint::Any& owner, std::uintptr_t address, std::size_t count,
                           const hint::DType& dtype, bool on_device) {
  const Where where = here();
  Array array{address_from(nb::int_(address)),         count, type_from(dtype, where),
              on_device ? Space::device : Space::host, false, owner};
  if (const nb::object lent = call_python(helper("_frameworks", "lend"), owner); !lent.is_none()) {
    array.keeper = lent.attr("anchor");
    array.lent = lent;
  }
  return memory_over(array, where);
}

MappedObject map_buffer(const hint::Buffer& buffer) {
  Shares shares;
  const Reader reader(shares, here());
  Region region = reader.region(buffer);
  if (region.space != Space::host)
    core::fail<core::WrongType>(reader.where, "mapped takes a host buffer");
  region.is_mapped = true;
  return MappedObject(std::move(region), std::move(shares));
}

}  // namespace

void bind_buffers(nb::module_& module) {
  nb::class_<BufferObject>(module, "Buffer", collected<BufferObject>(),
                           "A name for an array inside a graph. Each exec backs it with its "
                           "own, unless it is bound.")
      .def_prop_ro(
          "size", [](const BufferObject& self) { return self->count; },
          "The number of elements; of a window, the most.")
      .def_prop_ro(
          "shape",
          [](const BufferObject& self) {
            return nb::borrow<hint::Lengths>(shape_tuple(self.dimensions, self->count));
          },
          "Its elements are in C order.")
      .def_prop_ro(
          "ndim",
          [](const BufferObject& self) { return std::max<std::size_t>(self.dimensions.size(), 1); })
      .def("__len__", [](const BufferObject& self) { return self->count; })
      .def("reshape", &reshape, "shape"_a,
           "The same elements in another shape. One length may be -1.")
      .def_prop_ro(
          "dtype",
          [](const BufferObject& self) { return nb::borrow<hint::Any>(dtype_of(self->element)); },
          "A NumPy dtype; or its name, if NumPy lacks it.")
      .def_prop_ro("on_device",
                   [](const BufferObject& self) { return self->space == Space::device; })
      .def(
          "count",
          [](const BufferObject& self) {
            return DerivedObject(length_of(*self).derivation, self.shares);
          },
          "The number of elements at each launch, for shapes and arguments.")
      .def(
          "slice", &slice_of, "offset"_a, "count"_a,
          "`count` elements from `offset`, whatever its shape. If either varies, this is a window.")
      .def(
          "first",
          [](Self self, const hint::Integer& count) {
            return slice_of(self, nb::borrow<hint::Integer>(nb::int_(0)), count);
          },
          "count"_a, "`slice(0, count)`.")
      .def("__getitem__", &subscript)
      .def("__bool__",
           [](Self /*self*/) -> bool {
             core::fail(here(),
                        "a buffer has a value only at a launch; to choose then, use branch");
           })
      .def("view", &view_as, "dtype"_a, "The same bytes as elements of `dtype`.")
      .def(
          "readonly",
          [](Self self) {
            return part_of(
                self,
                [](Region whole, const Reader& /*reader*/) {
                  whole.read_only = true;
                  return whole;
                },
                buffer_in(self).dimensions);
          },
          "The same elements, for a node that only reads them.")
      .def(
          "named",
          [](Self self, const std::string& name) {
            name_buffer(*buffer_in(self), name, here());
            return nb::borrow<Part>(self);
          },
          "name"_a, "Names it for `find`, messages and pictures.")
      .def("__repr__", &describe);

  nb::class_<MemoryObject, BufferObject> memory(
      module, "Memory", collected<MemoryObject>(),
      "Real memory with shared ownership. It is accepted wherever a `Buffer` is, and other "
      "libraries\n"
      "take it through DLPack or the CUDA array interface.");
  memory.def_prop_ro(
      "ptr",
      [](const MemoryObject& self) { return reinterpret_cast<std::uintptr_t>(exported(self)); },
      "The address of the first element.");
  bind_exports(memory);

  module.def("device_memory", &allocate_in<Space::device>, "contents"_a, "dtype"_a = nb::none(),
             "Zeros of this count or shape on the device, or a copy of these elements.");
  module.def("host_memory", &allocate_in<Space::host>, "contents"_a, "dtype"_a = nb::none(),
             "As `device_memory`, in pinned host memory.");
  module.def("adopt", &adopt, "array"_a,
             "Another library's array as `Memory`, to slice or to view. It is kept alive.");
  module.def(
      "adopt", &adopt_address, "owner"_a.none(), "address"_a, "count"_a, "dtype"_a, nb::kw_only(),
      "on_device"_a = true,
      "`count` elements at `address`, which `owner` keeps alive; with `None`, the caller does.");

  nb::class_<MappedObject>(module, "Mapped", collected<MappedObject>(), "What `mapped` returns.")
      .def("__repr__", [](const MappedObject& self) {
        return core::cat("<holdfast.Mapped: ", self->count, " of ",
                         text_of(dtype_of(self->element)), '>');
      });
  module.def(
      "mapped", &map_buffer, "buffer"_a,
      "Pinned memory as an argument of a kernel or a transform. Each access crosses the bus.");
  nb::class_<ElementIndex>(module, "ElementIndex",
                           "As an argument of `transform`, the element's index.")
      .def("__repr__", [](ElementIndex /*self*/) { return "holdfast.element_index"; });
  module.attr("element_index") = ElementIndex{};
}

}  // namespace holdfast::detail::python
