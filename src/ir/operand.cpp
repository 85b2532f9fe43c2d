#include "ir/operand.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "ir/window.hpp"

namespace holdfast::detail::ir {
namespace {

void collect(std::span<const Operand> operands, std::set<const Derived*>& seen,
             std::vector<const Derived*>& found) {
  for (const Operand& operand : operands) {
    if (const auto* view = std::get_if<View>(&operand); view != nullptr && view->window)
      collect(view->window->numbers, seen, found);
    const auto* derived = std::get_if<DerivedPointer>(&operand);
    if (derived == nullptr || !seen.insert(derived->get()).second) continue;
    collect((*derived)->operands, seen, found);
    found.push_back(derived->get());
  }
}

bool has_few_terms(const Operand& operand, int& left) {
  const auto* derived = std::get_if<DerivedPointer>(&operand);
  if (derived == nullptr) return true;
  if (--left <= 0) return false;
  return (*derived)->operation != 0 &&
         std::ranges::all_of((*derived)->operands,
                             [&](const Operand& one) { return has_few_terms(one, left); });
}

}  // namespace

bool is_simple_arithmetic(const Operand& operand) {
  int left = 64;
  return std::holds_alternative<DerivedPointer>(operand) && has_few_terms(operand, left);
}

bool same_value(const Operand& a, const Operand& b) {
  if (a.index() != b.index()) return false;
  if (const auto* use = std::get_if<ParamUse>(&a)) return use->param == std::get<ParamUse>(b).param;
  if (const auto* view = std::get_if<View>(&a)) {
    const auto& other = std::get<View>(b);
    return view->buffer == other.buffer && view->offset == other.offset &&
           same_start(view->window.get(), other.window.get());
  }
  if (const auto* derived = std::get_if<DerivedPointer>(&a)) {
    const auto& other = std::get<DerivedPointer>(b);
    return *derived == other ||
           (is_simple_arithmetic(a) && (*derived)->operation == other->operation &&
            (*derived)->result == other->result &&
            std::ranges::equal((*derived)->operands, other->operands, same_value));
  }
  const auto* value = std::get_if<Value>(&a);
  const auto& other = std::get<Value>(b);
  return value->type == other.type &&
         std::memcmp(value->object.get(), other.object.get(), value->type->size) == 0;
}

std::vector<const Derived*> derived_in(std::span<const Operand> operands) {
  std::set<const Derived*> seen;
  std::vector<const Derived*> found;
  collect(operands, seen, found);
  return found;
}

}  // namespace holdfast::detail::ir
