// Which shared or local arrays each address in one function may be an offset from.
#pragma once

#include <set>

#include "kernel/function.hpp"

namespace holdfast::detail::rewrite {

class Arrays {
 public:
  explicit Arrays(const kernel::Function& function);

  /// None if it may be an offset from anything else.
  [[nodiscard]] std::vector<kernel::SymbolId> behind(const kernel::Operand& address) const;

 private:
  struct Origins {
    std::set<kernel::SymbolId> arrays{};
    bool may_be_number = false;
    bool is_tangled = false;
    bool operator==(const Origins&) const = default;
  };

  [[nodiscard]] Origins of(const kernel::Operand& operand) const;
  [[nodiscard]] Origins result_of(const kernel::Instruction& instruction) const;
  static Origins either(Origins a, const Origins& b);

  const kernel::Function& function_;
  std::vector<Origins> values_;
};

}  // namespace holdfast::detail::rewrite
