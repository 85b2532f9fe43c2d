// Params, derived arguments, and arithmetic on them.
#include "bindings/bindings.hpp"
#include "dtypes.hpp"
#include "host/closures.hpp"

namespace holdfast::detail {
// As hidden friends, these would be found only for a `Param<T>`.
Derived<std::int64_t> operator+(const Integer& a, const Integer& b);
Derived<std::int64_t> operator-(const Integer& a, const Integer& b);
Derived<std::int64_t> operator*(const Integer& a, const Integer& b);
Derived<std::int64_t> operator/(const Integer& a, const Integer& b);
Derived<std::int64_t> operator%(const Integer& a, const Integer& b);
}  // namespace holdfast::detail

namespace holdfast::detail::python {
namespace {

using Result = Derived<std::int64_t>;

/// Python's takes the divisor's sign, and C++'s the dividend's.
Result floor_remainder(const Integer& a, const Integer& b) {
  return Integer(Integer(a % b, a.where) + b, a.where) % b;
}

Result floor_quotient(const Integer& a, const Integer& b) {
  return Integer(a - Integer(floor_remainder(a, b), a.where), a.where) / b;
}

DerivedObject calculate(Result (*operation)(const Integer&, const Integer&), nb::handle a,
                        nb::handle b) {
  Shares shares;
  const Reader reader(shares, here());
  Result result = operation(reader.integer(a), reader.integer(b));
  return DerivedObject(std::move(result.derivation), std::move(shares));
}

[[noreturn]] void refuse_value() {
  core::fail(here(), "this has a value only at a launch; to choose then, use branch");
}

template <class Object>
void def_arithmetic(nb::class_<Object>& type) {
  using Handed = nb::handle_t<Object>;
  const auto def = [&](const std::string& name,
                       Result (*operation)(const Integer&, const Integer&)) {
    type.def(core::cat("__", name, "__").c_str(),
             [operation](Handed self, const hint::Integer& other) {
               return calculate(operation, self, other);
             });
    type.def(core::cat("__r", name, "__").c_str(),
             [operation](Handed self, const hint::Integer& other) {
               return calculate(operation, other, self);
             });
  };
  def("add", &detail::operator+);
  def("sub", &detail::operator-);
  def("mul", &detail::operator*);
  def("floordiv", &floor_quotient);
  def("mod", &floor_remainder);
  type.def("__neg__", [](Handed self) { return calculate(&detail::operator-, nb::int_(0), self); })
      .def("__bool__", [](Handed /*self*/) -> bool { refuse_value(); })
      .def(
          "__eq__",
          [](Handed self, nb::handle other) {
            if (is_index(other) || nb::isinstance<nb::float_>(other)) refuse_value();
            return self.is(other);
          },
          "other"_a.none())
      .def_prop_ro("dtype", [](Handed self) {
        return nb::borrow<hint::Any>(dtype_of(type_of_varying(self)));
      });
}

DerivedObject derive(const hint::Function& function, const nb::args& arguments,
                     const hint::DType& dtype) {
  Shares shares;
  const Reader reader(shares, here());
  const Type* result = type_from(dtype, reader.where);
  Call call(Role::derive, function, arguments, reader, result);
  return DerivedObject(std::make_shared<const Derivation>(
                           Derivation{result, std::move(call.closure), std::move(call.operands)}),
                       std::move(shares));
}

}  // namespace

void bind_params(nb::module_& module) {
  nb::class_<DerivedObject> derived(
      module, "Derived", collected<DerivedObject>(),
      "An argument that is computed on the host, again whenever what it is made from changes.");
  nb::class_<ParamObject> param(
      module, "Param",
      "A value that `GraphExec.set` changes. Integers take `+`, `-`, `*`, `//` and `%`.");
  def_arithmetic(derived);
  def_arithmetic(param);
  param.def(
      "named",
      [](const ParamObject& self, const std::string& name) {
        name_param(self.handle, name, here());
        return self;
      },
      "name"_a, "Names it for `find`, messages and pictures.");
  module.def("derive", &derive, "function"_a, "args"_a, "dtype"_a,
             "`function(*args)` as an argument of `dtype`. A buffer gives its address, and a param "
             "its value.");
}

}  // namespace holdfast::detail::python
