// A module's functions and variables, and which of them each kernel can reach.
#pragma once

#include <unordered_map>

#include "ptx/syntax.hpp"

namespace holdfast::detail::ptx {

struct Symbol {
  std::string_view name{};
  /// One of these two is set. A function is its definition, if it has one.
  const Function* function = nullptr;
  const Declaration* declaration = nullptr;
  const Variable* variable = nullptr;  // its own, in the declaration
  /// What its code or its initialiser names.
  std::vector<const Symbol*> uses{};

  /// Whether it is a variable that outlasts a launch.
  [[nodiscard]] bool is_static() const {
    return declaration != nullptr &&
           (declaration->space == ".global" || declaration->space == ".const");
  }
};

class Symbols {
 public:
  /// `module` must outlive this.
  explicit Symbols(const Module& module);
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;

  /// Null for a register, a label or a local variable.
  [[nodiscard]] const Symbol* find(std::string_view name) const;

  /// The kernel itself, and then all that it names, directly or through others.
  [[nodiscard]] std::vector<const Symbol*> reached_from(const Function& kernel) const;

 private:
  std::unordered_map<std::string_view, Symbol> symbols_;
};

/// The kernels that a module defines.
std::vector<const Function*> kernels_of(const Module& module);

}  // namespace holdfast::detail::ptx
