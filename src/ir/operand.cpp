#include "ir/operand.hpp"

#include <set>

namespace holdfast::detail::ir {
namespace {

void collect(std::span<const Operand> operands, std::set<const Derived*>& seen,
             std::vector<const Derived*>& found) {
  for (const Operand& operand : operands) {
    const auto* derived = std::get_if<DerivedPointer>(&operand);
    if (derived == nullptr || !seen.insert(derived->get()).second) continue;
    collect((*derived)->operands, seen, found);
    found.push_back(derived->get());
  }
}

}  // namespace

std::vector<const Derived*> derived_in(std::span<const Operand> operands) {
  std::set<const Derived*> seen;
  std::vector<const Derived*> found;
  collect(operands, seen, found);
  return found;
}

}  // namespace holdfast::detail::ir
