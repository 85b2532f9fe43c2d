#include "host/closures.hpp"

#include "captures.hpp"
#include "dtypes.hpp"
#include "errors.hpp"
#include "host/host_calls.hpp"

namespace holdfast::detail::python {
namespace {

constexpr std::size_t first_argument = 2;

class DeriveClosure final : public Closure {
 public:
  DeriveClosure(BoundCall call, const Type* result) : call_(std::move(call)), result_(result) {}

 private:
  void call(const Slot* slots, Exchange& exchange) override {
    in_python(call_.where, [&] {
      const auto [function, arguments] = call_.with([&](std::size_t i) -> nb::object {
        if (call_.operands[i].space)
          return nb::int_(reinterpret_cast<std::uintptr_t>(slots[i].data));
        return object_of(call_.operands[i].type, slots[i].data, call_.where);
      });
      exchange.result =
          value_as(call_python(function, *arguments), result_, "derive's result", call_.where)
              .object;
    });
  }

  BoundCall call_;
  const Type* result_;
};

/// As an operand, makes its node a barrier until that declares what it touches.
struct Anything {
  const void* address = nullptr;
};

}  // namespace

std::pair<nb::object, nb::list> BoundCall::with(
    const std::function<nb::object(std::size_t)>& passed) const {
  nb::list all(call->get());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (nb::object object = passed(i)) all[operands[i].position] = std::move(object);
  }
  const nb::object assemble = all[1];
  const auto rest = nb::steal<nb::list>(PyList_GetSlice(all.ptr(), first_argument, PY_SSIZE_T_MAX));
  return {all[0], assemble.is_none() ? rest : nb::list(call_python(assemble, rest))};
}

void in_python(Where where, const std::function<void()>& work) {
  const Attached attached;
  if (!attached)
    core::fail<NotCalled>(where, "this function was not called: Python is shutting down");
  try {
    work();
  } catch (const nb::python_error& error) {
    throw Raised(error);
  }
}

void refuse_coroutine(nb::handle result, Where where) {
  if (!result.is_none())
    blaming(where, [&] { call_python(helper("_calls", "refuse_coroutine"), result); });
}

void require_function(nb::handle function, Where where) {
  if (PyCallable_Check(function.ptr()) == 0)
    core::fail<core::WrongType>(where, "expected a function, got ", class_name(function));
  blaming(where, [&] { call_python(helper("_calls", "refuse_lazy"), function); });
}

Call::Call(Role role, nb::handle function, const nb::tuple& arguments, const Reader& reader,
           const Type* result)
    : where_(reader.where) {
  require_function(function, where_);
  nb::list all(blaming(where_, [&] {
    return call_python(helper("_calls", "flatten"), arguments, role == Role::derive);
  }));
  all.insert(0, function);
  only_reads_ = std::make_unique<bool[]>(all.size());
  std::vector<BoundCall::Operand> passings;
  for (std::size_t position = first_argument; position < all.size(); ++position) {
    const nb::object argument = all[position];
    const bool is_ours = inside_of<BufferObject>(argument) != nullptr;
    if (auto varying = reader.try_varying(argument)) {
      passings.push_back({position, type_of_varying(argument), std::nullopt, true});
      operands.push_back(std::move(*varying));
    } else if (auto region = reader.try_region(argument)) {
      passings.push_back({position, region->element, region->space, region->read_only,
                          !is_ours && role != Role::derive,
                          nb::object(all[1]).is_none() &&
                              argument.type().is(nb::module_::import_("numpy").attr("ndarray"))});
      if (is_ours) passings.back().dimensions = dimensions_in(argument, where_);
      operands.emplace_back(std::move(*region));
    } else {
      continue;
    }
    const BoundCall::Operand& added = passings.back();
    if (role == Role::host && !added.is_given) numpy_dtype_of(added.type, where_);
    only_reads_[operands.size() - 1] = added.read_only;
    if (!added.is_given) all[position] = nb::none();
  }
  // A framework's operators reach arrays that are no arguments, such as a model's weights.
  if (role == Role::capture && (imported("torch") || imported("cupy")))
    operands.emplace_back(value_of(Anything{}));

  BoundCall call{reader.keep(nb::tuple(all), role == Role::host), std::move(passings), where_};
  closure = role == Role::host      ? host_closure(std::move(call), false)
            : role == Role::capture ? capture_closure(std::move(call))
                                    : std::make_shared<DeriveClosure>(std::move(call), result);
}

std::shared_ptr<Closure> callback(nb::handle function, const nb::tuple& arguments, bool is_captured,
                                  Where where) {
  require_function(function, where);
  nb::list all = nb::list(nb::make_tuple(function, nb::none()));
  all.extend(arguments);
  const bool may_be_late =
      !is_captured && !nb::cast<bool>(call_python(helper("_calls", "has_arrays"), arguments));
  return host_closure({pin_until_exit(nb::tuple(all)), {}, where}, may_be_late);
}

}  // namespace holdfast::detail::python
