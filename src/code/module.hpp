#pragma once

#include "code/kernel.hpp"

namespace holdfast::detail::code {

/// Code that was compiled or loaded as one piece, and how names are found in it. Any thread may
/// call its functions, which may throw `CompileError`.
struct Unit {
  std::string name{};
  std::string log{};
  std::shared_ptr<const Code> code{};
  /// Each overload.
  std::function<std::vector<Kernel>(const std::string& name, Where where)> kernels{};
  std::function<std::optional<Variable>(const std::string& name, Where where)> variable{};
  /// The error's text for a kernel that it does not have.
  std::function<std::string(const std::string& name)> absence{};
};

/// Kernels and variables by name. Safe to share between threads.
class Module {
 public:
  using Stated = std::optional<std::span<const Parameter>>;

  explicit Module(std::vector<Unit> units) : units_(std::move(units)) {}

  [[nodiscard]] const std::vector<Unit>& units() const { return units_; }
  KernelPointer kernel(std::string_view name, Stated stated, Where where);
  /// The same object for the same symbol, however it is named.
  std::shared_ptr<const Variable> variable(std::string_view name, Where where);

 private:
  [[nodiscard]] Kernel find(const std::string& name, Stated stated, Where where) const;

  std::vector<Unit> units_;
  std::mutex mutex_;
  std::map<std::string, KernelPointer> kernels_;  // by name and stated types
  std::map<std::pair<const Code*, std::string>, std::shared_ptr<const Variable>> variables_;
};

/// A name becomes part of a source, so it must be unable to end the expression that it is in.
/// Throws `CompileError` if it could.
std::string checked_name(std::string_view name, Where where);

}  // namespace holdfast::detail::code
