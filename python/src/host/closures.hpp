// Python's functions as host nodes, captures and derived arguments.
#pragma once

#include "reader.hpp"

namespace holdfast::detail::python {

/// A function with its arguments. Those that the graph knows nothing of reach it as they are.
struct BoundCall {
  /// What one of the graph's operands becomes.
  struct Operand {
    std::size_t position = 0;  // in `call`
    const Type* type = nullptr;
    std::optional<Space> space{};  // of a buffer
    bool read_only = false;
    bool is_given = false;  // another library's array, which is passed as itself
    bool is_numpy = false;  // and in no container, so that a copy can stand for it
    Dimensions dimensions{};
  };

  /// The function and its arguments. `passed(i)` gives what stands for operand `i`, or null to keep
  /// what was given.
  [[nodiscard]] std::pair<nb::object, nb::list> with(
      const std::function<nb::object(std::size_t)>& passed) const;

  /// A tuple: the function; what makes its arguments of the rest, or `None`; and the rest.
  ReferencePointer call;
  std::vector<Operand> operands;
  Where where;
};

/// Runs `work` with the lock, on any thread, and throws what it raises as `Raised`.
void in_python(Where where, const std::function<void()>& work);

/// Throws if a function's result shows that its body has not run.
void refuse_coroutine(nb::handle result, Where where);
/// Throws unless calling `function` would run its body.
void require_function(nb::handle function, Where where);

/// A function on its way into a graph.
class Call {
 public:
  /// `result` is the type that a derived argument has.
  Call(Role role, nb::handle function, const nb::tuple& arguments, const Reader& reader,
       const Type* result = nullptr);

  /// Refers to this call.
  [[nodiscard]] Function function() const {
    return {.taken = closure, .only_reads = only_reads_.get(), .where = where_};
  }

  std::shared_ptr<Closure> closure;
  std::vector<Argument> operands;

 private:
  std::unique_ptr<bool[]> only_reads_;
  Where where_;
};

/// `function(*arguments)` for a stream, outside any graph of Holdfast's.
std::shared_ptr<Closure> callback(nb::handle function, const nb::tuple& arguments, bool is_captured,
                                  Where where);

}  // namespace holdfast::detail::python
