#include "dtypes.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "core/fields.hpp"
#include "core/immortal.hpp"
#include "errors.hpp"

namespace holdfast::detail::python {
namespace {

struct Scalar {
  const char* name;  // NumPy's
  const Type* type;
  std::uint8_t dlpack_code;
  std::vector<holdfast_field> fields;
};

std::vector<Scalar> make_scalars() {
  using enum nb::dlpack::dtype_code;
  std::vector<Scalar> all;
  const auto number = [&]<class T>(const char* name, T /*zero*/, auto code, int field) {
    all.push_back(
        {name, type_of<T>, static_cast<std::uint8_t>(code), {static_cast<holdfast_field>(field)}});
  };
  const auto record = [&](const char* name, const char* in_cuda, std::size_t size, auto code,
                          const std::vector<holdfast_field>& fields) {
    all.push_back({name, core::make_type(in_cuda, Kind::record, size, size, {}, fields),
                   static_cast<std::uint8_t>(code), fields});
  };
  number("bool", false, Bool, holdfast_uint8);
  number("int8", std::int8_t{}, Int, holdfast_int8);
  number("int16", std::int16_t{}, Int, holdfast_int8 + 1);
  number("int32", std::int32_t{}, Int, holdfast_int8 + 2);
  number("int64", std::int64_t{}, Int, holdfast_int8 + 3);
  number("uint8", std::uint8_t{}, UInt, holdfast_uint8);
  number("uint16", std::uint16_t{}, UInt, holdfast_uint8 + 1);
  number("uint32", std::uint32_t{}, UInt, holdfast_uint8 + 2);
  number("uint64", std::uint64_t{}, UInt, holdfast_uint8 + 3);
  number("float32", 0.0F, Float, holdfast_float);
  number("float64", 0.0, Float, holdfast_double);
  record("float16", "__half", 2, Float, {holdfast_half});
  record("bfloat16", "__nv_bfloat16", 2, Bfloat, {holdfast_bfloat16});
  record("float8_e4m3fn", "__nv_fp8_e4m3", 1, Float8_E4M3FN, {holdfast_e4m3});
  record("float8_e5m2", "__nv_fp8_e5m2", 1, Float8_E5M2, {holdfast_e5m2});
  record("complex64", "float2", 8, Complex, {holdfast_float, holdfast_float});
  record("complex128", "double2", 16, Complex, {holdfast_double, holdfast_double});
  return all;
}

/// Never destroyed, as it would be after the interpreter.
struct Known {
  std::vector<Scalar> scalars = make_scalars();
  nb::dict types;  // a dtype, as users give it, to its `Type*`
  std::map<const Type*, nb::object> dtypes;
};

template <class Matches>
const Scalar* scalar_that(const Matches& matches) {
  const auto& all = core::immortal<Known>().scalars;
  const auto found = std::ranges::find_if(all, matches);
  return found == all.end() ? nullptr : &*found;
}

const Scalar* scalar_of(const Type* type) {
  return scalar_that([&](const Scalar& scalar) { return core::same_type(*scalar.type, *type); });
}

const Scalar& scalar_named(nb::handle name, Where where) {
  const std::string text = text_of(name);
  const Scalar* found = scalar_that([&](const Scalar& scalar) { return scalar.name == text; });
  if (found == nullptr)
    core::fail<core::WrongType>(where, "the dtype ", text, " has no counterpart on the GPU");
  return *found;
}

const Type* struct_type(nb::handle layout, Where where) {
  std::vector<holdfast_field> fields;
  for (const nb::handle name : layout.attr("fields"))
    std::ranges::copy(scalar_named(name, where).fields, std::back_inserter(fields));
  const nb::object dtype = layout.attr("dtype");
  const Type* type = core::make_type(
      text_of(layout.attr("name")), Kind::record, nb::cast<std::size_t>(dtype.attr("itemsize")),
      nb::cast<std::size_t>(layout.attr("alignment")), where, fields);
  core::immortal<Known>().dtypes.try_emplace(type, dtype);
  return type;
}

/// For a type that came in a file.
nb::object dtype_of_saved(const Type& type) {
  nb::list fields;
  for (const holdfast_field field : core::known_fields(type)) {
    const Scalar* const same = scalar_that([&](const Scalar& scalar) {
      return scalar.fields == std::vector{field} && scalar.type->kind != Kind::boolean;
    });
    fields.append(same != nullptr ? same->name : "");
  }
  if (type.kind == Kind::pointer) return dtype_of(type_of<std::uint64_t>);
  return call_python(helper("_dtypes", "of_saved"), core::spell(type), type.size, fields);
}

/// A type with a dtype that a kernel would take for `wanted`, or null.
const Type* with_dtype(const Type* wanted) {
  if (wanted == nullptr || wanted->kind != Kind::record) return nullptr;
  if (core::immortal<Known>().dtypes.contains(wanted)) return wanted;
  const Scalar* same = scalar_that([&](const Scalar& scalar) {
    return core::same_layout(*scalar.type, *wanted) && scalar.type->fields[0] == wanted->fields[0];
  });
  return same != nullptr ? same->type : nullptr;
}

Value integer_value(nb::handle object, Where where) {
  if (std::int64_t number = 0; nb::try_cast(object, number)) return value_of(number);
  if (std::uint64_t number = 0; nb::try_cast(object, number)) return value_of(number);
  core::fail(where, "this integer does not fit in 64 bits");
}

template <class T>
nb::object number_of(const Value& value) {
  T number{};
  std::ignore = core::convert(value, *type_of<T>, &number);
  return nb::cast(number);
}

}  // namespace

const Type* type_from(nb::handle dtype, Where where) {
  const nb::dict& types = core::immortal<Known>().types;
  const bool is_hashable = !nb::isinstance<nb::list>(dtype) && !nb::isinstance<nb::dict>(dtype);
  return blaming(where, [&] {
    if (is_hashable && types.contains(dtype))
      return static_cast<const Type*>(nb::cast<nb::capsule>(types[dtype]).data());
    if (nb::isinstance(dtype, helper("_values", "Pointer"))) {
      const Type* pointer = core::make_type(parameter_from(dtype, where).type.name, Kind::pointer,
                                            sizeof(void*), alignof(void*), where);
      core::immortal<Known>().dtypes.try_emplace(pointer, dtype_of(type_of<std::uint64_t>));
      return pointer;
    }
    const nb::object described = call_python(helper("_dtypes", "describe"), dtype);
    const Type* type = nb::isinstance<nb::str>(described) ? scalar_named(described, where).type
                                                          : struct_type(described, where);
    if (is_hashable) types[dtype] = nb::capsule(type);
    return type;
  });
}

const Type* type_from(nb::dlpack::dtype dtype, Where where) {
  const Scalar* found = scalar_that([&](const Scalar& scalar) {
    return scalar.dlpack_code == dtype.code && scalar.type->size * 8 == dtype.bits &&
           dtype.lanes == 1;
  });
  if (found == nullptr) {
    core::fail(where, "this array's dtype (DLPack code ", +dtype.code, ", ", +dtype.bits,
               " bits) is not supported; view it as integers");
  }
  return found->type;
}

bool is_struct(const Type* type) {
  return type->kind == Kind::record && scalar_of(type) == nullptr;
}

nb::object dtype_of(const Type* type) {
  auto& dtypes = core::immortal<Known>().dtypes;
  if (const auto found = dtypes.find(type); found != dtypes.end()) return found->second;
  const Scalar* const scalar = scalar_of(type);
  nb::object dtype = scalar != nullptr ? call_python(helper("_dtypes", "named"), scalar->name)
                                       : dtype_of_saved(*type);
  if (!nb::isinstance<nb::str>(dtype)) dtypes.try_emplace(type, dtype);
  return dtype;
}

nb::object numpy_dtype_of(const Type* type, Where where) {
  nb::object dtype = dtype_of(type);
  if (nb::isinstance<nb::str>(dtype)) {
    core::fail(where, "NumPy has no ", text_of(dtype),
               "; import ml_dtypes first, or view the buffer as integers");
  }
  return dtype;
}

nb::dlpack::dtype dlpack_dtype_of(const Type* type, Where where) {
  const Scalar* scalar = scalar_of(type);
  if (scalar == nullptr)
    core::fail(where, "DLPack has no structs or pointers; view the memory as numbers");
  return {scalar->dlpack_code, static_cast<std::uint8_t>(type->size * 8), 1};
}

Parameter parameter_from(nb::handle stated, Where where) {
  if (!nb::isinstance(stated, helper("_values", "Pointer"))) return {*type_from(stated, where)};
  const nb::object dtype = stated.attr("dtype");
  const Type* pointee = dtype.is_none() ? type_of<void> : type_from(dtype, where);
  const bool is_const = static_cast<bool>(nb::bool_(stated.attr("const")));
  const std::string name = core::cat(is_const ? "const " : "", core::spell(*pointee), '*');
  return {*core::make_type(name, Kind::pointer, sizeof(void*), alignof(void*), where), *pointee,
          is_const};
}

Value value_from(nb::handle object, const Type* wanted, Where where) {
  if (object.is_none()) return value_of(nullptr);
  const Type* const record = with_dtype(wanted);
  if (record == nullptr) {
    if (nb::isinstance<nb::float_>(object)) return value_of(nb::cast<double>(object));
    if (nb::isinstance<nb::bool_>(object)) return value_of(nb::cast<bool>(object));
    if (nb::isinstance<nb::int_>(object)) return integer_value(object, where);
  }
  const nb::object scalar = blaming(where, [&] {
    return call_python(helper("_dtypes", "scalar_of"), object,
                       record != nullptr ? dtype_of(record) : nb::none());
  });
  const Type* type = type_from(scalar.attr("dtype"), where);
  const nb::bytes bytes(scalar.attr("tobytes")());
  return {type, core::owned({bytes.data(), 1, type}).owner};
}

Value value_as(nb::handle object, const Type* type, const char* what, Where where) {
  if (type->kind == Kind::pointer)
    return {type, value_as(object, type_of<std::uint64_t>, what, where).object};
  return core::converted(value_from(object, type, where), *type, [&] { return what; }, where);
}

nb::object object_of(const Type* type, const void* value, Where where) {
  const Value borrowed{type, Owner(Owner(), value)};
  switch (type->kind) {
    case Kind::boolean:
      return number_of<bool>(borrowed);
    case Kind::signed_integer:
      return number_of<std::int64_t>(borrowed);
    case Kind::unsigned_integer:
      return number_of<std::uint64_t>(borrowed);
    case Kind::floating:
      return number_of<double>(borrowed);
    default:
      return nb::module_::import_("numpy").attr("frombuffer")(nb::bytes(value, type->size),
                                                              numpy_dtype_of(type, where))[0];
  }
}

}  // namespace holdfast::detail::python
