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

/// A param, a derived argument or a plain number.
struct Term {
  Argument argument;
  const Type* type;
  bool is_weak;  // a plain number of Python's takes the other side's precision, as in NumPy
};

Term term_from(nb::handle object, const Reader& reader) {
  if (auto varying = reader.try_varying(object))
    return {std::move(*varying), type_of_varying(object), false};
  Value value = value_from(object, nullptr, reader.where);
  const Type* const type = value.type;
  return {std::move(value), type,
          PyFloat_CheckExact(object.ptr()) != 0 || PyLong_Check(object.ptr()) != 0};
}

bool is_integral(nb::handle object) {
  const bool varies =
      inside_of<ParamObject>(object) != nullptr || inside_of<DerivedObject>(object) != nullptr;
  return varies ? core::is_integer(*type_of_varying(object)) : is_index(object);
}

DerivedObject calculate_real(char sign, nb::handle a, nb::handle b) {
  Shares shares;
  const Reader reader(shares, here());
  const std::array terms{term_from(a, reader), term_from(b, reader)};
  for (const Term& term : terms) {
    if (!core::fundamental_name(*term.type))
      core::fail<core::WrongType>(reader.where,
                                  "arithmetic takes integers, float32 and float64, and not ",
                                  core::spell(*term.type));
  }
  const auto is_float = [](const Term& term) {
    return term.type->kind == Kind::floating && term.type->size == sizeof(float);
  };
  const auto fits_float = [&](const Term& term) {
    return term.is_weak || is_float(term) || term.type->size < sizeof(float);
  };
  const bool is_single =
      std::ranges::any_of(terms, is_float) && std::ranges::all_of(terms, fits_float);
  return DerivedObject(
      std::make_shared<const Derivation>(Derivation{is_single ? type_of<float> : type_of<double>,
                                                    nullptr,
                                                    {terms[0].argument, terms[1].argument},
                                                    sign,
                                                    reader.where}),
      std::move(shares));
}

/// `exact` is for two integers, and `sign` for other numbers. Either may be absent.
struct Operator {
  const char* name;
  Result (*exact)(const Integer&, const Integer&);
  char sign;

  DerivedObject operator()(nb::handle a, nb::handle b) const {
    const bool is_exact = exact != nullptr && (sign == 0 || (is_integral(a) && is_integral(b)));
    return is_exact ? calculate(exact, a, b) : calculate_real(sign, a, b);
  }
};

constexpr Operator product{"mul", &detail::operator*, '*'};
constexpr std::array operators{Operator{"add", &detail::operator+, '+'},
                               Operator{"sub", &detail::operator-, '-'},
                               product,
                               Operator{"truediv", nullptr, '/'},
                               Operator{"floordiv", &floor_quotient, 0},
                               Operator{"mod", &floor_remainder, 0}};

[[noreturn]] void refuse_value() {
  core::fail(here(), "this has a value only at a launch; to choose then, use branch");
}

std::string name_in(nb::handle object) {
  const auto* param = inside_of<ParamObject>(object);
  return param != nullptr && !param->name.empty() ? ' ' + core::in_quotes(param->name) : "";
}

template <class Object>
void def_arithmetic(nb::class_<Object>& type) {
  using Handed = nb::handle_t<Object>;
  for (const Operator& one : operators) {
    type.def(core::cat("__", one.name, "__").c_str(),
             [one](Handed self, const hint::Number& other) { return one(self, other); });
    type.def(core::cat("__r", one.name, "__").c_str(),
             [one](Handed self, const hint::Number& other) { return one(other, self); });
  }
  type.attr("__array_ufunc__") = nb::none();  // so that NumPy's scalars leave the operator to us
  type.def("__neg__", [](Handed self) { return product(self, nb::int_(-1)); })
      .def("__repr__",
           [](Handed self) {
             return core::cat("<holdfast.",
                              std::is_same_v<Object, ParamObject> ? "Param" : "Derived",
                              name_in(self), " of ", text_of(dtype_of(type_of_varying(self))), '>');
           })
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
  nb::class_<ParamObject> param(module, "Param",
                                "A value that `GraphExec.set` changes. It takes `+`, `-`, `*` and "
                                "`/`; an integer also `//` and `%`.");
  def_arithmetic(derived);
  def_arithmetic(param);
  param.def(
      "named",
      [](ParamObject& self, const std::string& name) {
        name_param(self.handle, name, here());
        self.name = name;
        return self;
      },
      "name"_a, "Names it for `find`, messages and pictures.");
  module.def("derive", &derive, "function"_a, "args"_a, "dtype"_a,
             "`function(*args)` as an argument of `dtype`. A buffer gives its address, and a param "
             "its value.");
}

}  // namespace holdfast::detail::python
