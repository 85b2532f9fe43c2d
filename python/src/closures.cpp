#include "closures.hpp"

#include "dtypes.hpp"
#include "errors.hpp"
#include "exports.hpp"

namespace holdfast::detail::python {
namespace {

/// What one of the graph's operands becomes.
struct Operand {
  std::size_t position = 0;
  const Type* type = nullptr;
  std::optional<Space> space{};  // of a buffer
  bool read_only = false;
  bool is_given = false;  // another library's array, which is passed as itself
};

/// Others' finalizers may call CUDA, which would wait for the running node, or break a capture.
class CollectorPause {
 public:
  CollectorPause() {
    if (pauses++ == 0) was_collecting = PyGC_Disable() != 0;
  }
  CollectorPause(const CollectorPause&) = delete;
  CollectorPause& operator=(const CollectorPause&) = delete;
  ~CollectorPause() {
    if (--pauses == 0 && was_collecting) PyGC_Enable();
  }

 private:
  static inline std::size_t pauses = 0;
  static inline bool was_collecting = false;
};

class PythonClosure final : public Closure {
 public:
  /// `call` is a tuple: the function, then its arguments.
  PythonClosure(Role role, ReferencePointer call, std::vector<Operand> operands, const Type* result,
                Where where)
      : role_(role),
        call_(std::move(call)),
        operands_(std::move(operands)),
        result_(result),
        where_(where) {}

 private:
  void call(const Slot* slots, Exchange& exchange) override {
    const auto work = [&] {
      const Attached attached;
      if (!attached)
        core::fail<NotCalled>(where_, "this function was not called: Python is shutting down");
      const CollectorPause pause;
      try {
        run(slots, exchange);
      } catch (const nb::python_error& error) {
        throw Raised(error);
      }
    };
    role_ == Role::host ? on_host_thread(work) : work();
  }

  void run(const Slot* slots, Exchange& exchange) const {
    nb::list arguments(call_->get());
    const nb::object function = arguments[0];
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (!operands_[i].is_given) arguments[operands_[i].position] = passed(operands_[i], slots[i]);
    }
    if (role_ == Role::capture) {
      arguments[0] = reinterpret_cast<std::uintptr_t>(exchange.stream);
    } else {
      nb::del(arguments[0]);
    }
    const nb::object result = function(*arguments);
    if (role_ == Role::derive)
      exchange.result = value_as(result, result_, "derive's result", where_).object;
    if (role_ == Role::capture && nb::isinstance<nb::int_>(result))
      exchange.status = nb::cast<long long>(result);
  }

  [[nodiscard]] nb::object passed(const Operand& operand, const Slot& slot) const {
    if (!operand.space) return object_of(operand.type, slot.data, where_);
    if (role_ == Role::derive) return nb::int_(reinterpret_cast<std::uintptr_t>(slot.data));
    if (role_ == Role::host)
      return numpy_view(slot.data, slot.count, operand.type, operand.read_only, slot.owner.lock(),
                        where_);
    Region memory =
        wrap(*operand.space, operand.type, slot.data, slot.count, slot.owner.lock(), where_);
    memory.read_only = operand.read_only;
    return nb::cast(MemoryObject(std::move(memory)));
  }

  Role role_;
  ReferencePointer call_;
  std::vector<Operand> operands_;
  const Type* result_;
  Where where_;
};

nb::list function_and(nb::handle function, const nb::tuple& arguments, Where where) {
  if (PyCallable_Check(function.ptr()) == 0)
    core::fail(where, "expected a function, got ", class_name(function));
  nb::list all(arguments);
  all.insert(0, function);
  return all;
}

}  // namespace

Call::Call(Role role, nb::handle function, const nb::tuple& arguments, const Reader& reader,
           const Type* result)
    : only_reads_(std::make_unique<bool[]>(arguments.size() + 1)), where_(reader.where) {
  nb::list all = function_and(function, arguments, where_);
  std::vector<Operand> passings;
  for (std::size_t position = 1; position < all.size(); ++position) {
    const nb::object argument = all[position];
    const bool is_ours = inside_of<BufferObject>(argument) != nullptr;
    if (auto varying = reader.try_varying(argument)) {
      passings.push_back({position, type_of_varying(argument), std::nullopt, true});
      operands.push_back(std::move(*varying));
    } else if (auto region = reader.try_region(argument)) {
      passings.push_back({position, region->element, region->space, region->read_only,
                          !is_ours && role != Role::derive});
      operands.emplace_back(std::move(*region));
    } else {
      continue;
    }
    const Operand& added = passings.back();
    if (role == Role::host && !added.is_given) numpy_dtype_of(added.type, where_);
    only_reads_[operands.size() - 1] = added.read_only;
    if (!added.is_given) all[position] = nb::none();
  }
  closure = std::make_shared<PythonClosure>(role, reader.keep(nb::tuple(all)), std::move(passings),
                                            result, where_);
}

std::shared_ptr<Closure> callback(nb::handle function, const nb::tuple& arguments, Where where) {
  return std::make_shared<PythonClosure>(
      Role::host, pin_until_exit(nb::tuple(function_and(function, arguments, where))),
      std::vector<Operand>(), nullptr, where);
}

}  // namespace holdfast::detail::python
