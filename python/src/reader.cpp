#include "reader.hpp"

#include "dtypes.hpp"
#include "errors.hpp"

namespace holdfast::detail::python {

const Type* type_of_varying(nb::handle object) {
  const auto* param = inside_of<ParamObject>(object);
  return param != nullptr ? param->type : (*nb::cast<const DerivedObject&>(object))->result;
}

bool is_index(nb::handle object) {
  const bool is_scalar =
      !nb::hasattr(object, "__dlpack__") || !nb::hasattr(object.type(), "__len__");
  return PyIndex_Check(object.ptr()) != 0 && is_scalar;
}

std::optional<Region> Reader::try_region(nb::handle object) const {
  if (const auto* buffer = inside_of<BufferObject>(object)) {
    shares_.add(buffer->shares);
    return **buffer;
  }
  const std::optional<Array> array = array_from(object, where);
  return array ? std::optional(region(*array)) : std::nullopt;
}

Region Reader::region(const Array& array) const {
  Ledger::Seen unseen;
  Ledger::Seen& seen =
      ledger_ != nullptr
          ? ledger_->arrays[{array.data, array.count, array.element, array.read_only}]
          : unseen;
  auto origin = seen.origin.lock();
  const auto keepers = origin ? seen.keepers.lock() : std::make_shared<Keepers>();
  Region region = array.region(keepers, where);
  if (origin) {
    region.handle.origin = std::move(origin);
  } else {
    seen = {region.handle.origin, keepers};
  }

  if (!array.lent || seen.lent.insert(nb::object(array.lent.attr("array")).ptr()).second)
    keepers->push_back(own(array.keeper, array.lent));
  return region;
}

ReferencePointer Reader::own(nb::handle keeper, nb::handle lent) const {
  // What can be in a cycle needs a share, and so a pin at each launch.
  if (!lent) return PyObject_GC_IsTracked(keeper.ptr()) != 0 ? keep(keeper) : refer_to(keeper);
  ReferencePointer anchor = refer_to(keeper);
  const ReferencePointer array = refer_to(nb::object(lent.attr("array")));
  array->loan.emplace(lent, anchor, where);
  shares_.add(array);
  return anchor;
}

Region Reader::region(nb::handle object) const {
  std::optional<Region> found = try_region(object);
  if (!found)
    core::fail<core::WrongType>(where, "expected a buffer or an array, got ", class_name(object));
  return std::move(*found);
}

std::optional<Argument> Reader::try_varying(nb::handle object) const {
  if (const auto* param = inside_of<ParamObject>(object)) return ParamHandle{param->handle};
  const auto* derived = inside_of<DerivedObject>(object);
  if (derived == nullptr) return std::nullopt;
  shares_.add(derived->shares);
  return **derived;
}

Argument Reader::argument(nb::handle object, const Type* wanted) const {
  if (auto varying = try_varying(object)) return std::move(*varying);
  if (auto buffer = try_region(object)) return std::move(*buffer);
  if (inside_of<ElementIndex>(object) != nullptr) return value_of(ElementIndex{});
  if (const auto* mapped = inside_of<MappedObject>(object)) {
    shares_.add(mapped->shares);
    return **mapped;
  }
  return value_from(object, wanted, where);
}

std::size_t Reader::size(nb::handle object) const {
  const Integer number = integer(object);
  if (number.varies)
    core::fail<core::WrongType>(where, "expected a plain integer, got ", class_name(object));
  if (number.is_signed && static_cast<std::int64_t>(number.bits) < 0)
    core::fail(where, text_of(object), " is not a possible size");
  return number.bits;
}

Integer Reader::integer(nb::handle object) const {
  if (const auto varying = try_varying(object)) {
    const Type& type = *type_of_varying(object);
    if (!core::is_integer(type) || type.kind == Kind::boolean)
      core::fail<core::WrongType>(where, "expected an integer, got a ", class_name(object), " of ",
                                  core::spell(type));
    Integer number(0, where);
    number.varies = true;
    if (const auto* param = std::get_if<ParamHandle>(&*varying)) {
      number.param = param->handle;
    } else {
      number.derivation = std::get<std::shared_ptr<const Derivation>>(*varying);
    }
    return number;
  }
  if (!is_index(object))
    core::fail<core::WrongType>(where, "expected an integer, got ", class_name(object));
  const Value value = value_from(nb::int_(object), nullptr, where);
  if (std::int64_t small = 0; core::convert(value, *type_of<std::int64_t>, &small))
    return {small, where};
  return {nb::cast<std::uint64_t>(nb::int_(object)), where};
}

Count Reader::count(nb::handle object) const {
  const Integer number = integer(object);
  Count count = 0;
  count.bits = number.bits;
  count.is_signed = number.is_signed;
  if (auto varying = try_varying(object))
    count.varying = std::make_shared<const Argument>(std::move(*varying));
  return count;
}

Dim Reader::dim(nb::handle object) const {
  if (!nb::isinstance<nb::tuple>(object) && !nb::isinstance<nb::list>(object)) return count(object);
  const nb::tuple numbers(object);
  Dim dim = 1;
  const std::array axes{&dim.x, &dim.y, &dim.z};
  if (numbers.empty() || numbers.size() > axes.size())
    core::fail(where, "a grid, block or cluster has one to three numbers, not ", numbers.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) *axes.at(i) = count(numbers[i]);
  return dim;
}

Shape Reader::shape(nb::handle object) const {
  if (nb::isinstance<nb::tuple>(object) && nb::len(object) == 2)
    return {dim(object[0]), dim(object[1])};
  if (!nb::isinstance(object, helper("_values", "Shape")))
    core::fail<core::WrongType>(
        where, "expected a holdfast.Shape or (grid, block), got ",
        nb::isinstance<nb::tuple>(object) ? text_of(object) : class_name(object));
  const auto is_set = [&](const char* flag) {
    return static_cast<bool>(nb::bool_(object.attr(flag)));
  };
  Shape shape{dim(object.attr("grid")), dim(object.attr("block")),
              count(object.attr("shared_bytes")), dim(object.attr("cluster")),
              is_set("cooperative")};
  shape.grid.counts_threads = is_set("_covers");
  return shape;
}

ReferencePointer Reader::keep(nb::handle object, bool is_host_function) const {
  ReferencePointer reference = refer_to(object);
  reference->is_host_function = is_host_function;
  shares_.add(reference);
  return reference;
}

}  // namespace holdfast::detail::python
