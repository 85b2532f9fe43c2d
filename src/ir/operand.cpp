#include "ir/operand.hpp"

#include <cstring>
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

bool same_value(const Operand& a, const Operand& b) {
  if (a.index() != b.index()) return false;
  if (const auto* use = std::get_if<ParamUse>(&a)) return use->param == std::get<ParamUse>(b).param;
  if (const auto* view = std::get_if<View>(&a))
    return view->buffer == std::get<View>(b).buffer && view->offset == std::get<View>(b).offset;
  const auto* value = std::get_if<Value>(&a);
  if (value == nullptr) return std::get<DerivedPointer>(a) == std::get<DerivedPointer>(b);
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
