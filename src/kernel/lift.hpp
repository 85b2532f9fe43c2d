// From PTX to SSA. Scopes, predicates and calls are made regular here, once.
#pragma once

#include <unordered_map>

#include "kernel/function.hpp"

namespace holdfast::detail::kernel {

/// Lifts each function of one module once. `symbols` and their module must outlive the results.
class Lifter {
 public:
  explicit Lifter(const ptx::Symbols& symbols) : symbols_(symbols) {}

  /// With those that it calls. Takes any function, in bounded time: the result may have a problem.
  /// Null for one without a body, or from inside itself.
  FunctionPointer lift(const ptx::Function& function);

  [[nodiscard]] const ptx::Symbols& symbols() const { return symbols_; }

 private:
  const ptx::Symbols& symbols_;
  std::unordered_map<const ptx::Function*, FunctionPointer> lifted_;
  std::size_t depth_ = 0;
};

}  // namespace holdfast::detail::kernel
