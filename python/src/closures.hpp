// Python's functions as host nodes, captures and derived arguments.
#pragma once

#include "reader.hpp"

namespace holdfast::detail::python {

/// A function with its arguments. Those that the graph knows nothing of reach it as they are.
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
std::shared_ptr<Closure> callback(nb::handle function, const nb::tuple& arguments, Where where);

}  // namespace holdfast::detail::python
