#include "order/accesses.hpp"

#include <algorithm>

namespace holdfast::detail::order {
namespace {

using ir::Derived;
using ir::DerivedPointer;
using ir::Operand;

/// A struct that holds a pointer is aligned like one, unless it is packed.
bool could_hide_pointer(const Type& type) {
  return type.kind == Kind::record && type.size >= sizeof(void*) &&
         (type.alignment >= alignof(void*) || type.alignment == 1);
}

/// What a value may carry: the address of a buffer that it was derived from, or of anything.
struct Addresses {
  bool named = false;
  bool hidden = false;
};

Addresses addresses_in(const Recording& recording, const std::vector<Operand>& operands) {
  std::map<const Derived*, Addresses> known;
  const auto in_all = [&](const std::vector<Operand>& list) {
    Addresses all;
    for (const Operand& operand : list) {
      const Type& type = recording.type_of(operand);
      const auto* derived = std::get_if<DerivedPointer>(&operand);
      const Addresses one = derived != nullptr ? known.at(derived->get())
                            : std::holds_alternative<View>(operand)
                                ? Addresses{true, type.kind == Kind::pointer}
                                : Addresses{false, could_hide_pointer(type)};
      all = {all.named || one.named, all.hidden || one.hidden};
    }
    return all;
  };
  for (const Derived* derived : ir::derived_in(operands)) {
    Addresses made = in_all(derived->operands);
    const Type& type = *derived->result;
    if (!made.named) made.hidden = type.kind == Kind::pointer || could_hide_pointer(type);
    known[derived] = made;
  }
  return in_all(operands);
}

/// Whether the node may touch memory that it does not name. One that names none must be there for
/// something else.
bool hides_effects(const Recording& recording, const Node& node, ir::Reach reach) {
  if (!node.declared.empty()) return false;
  if (const auto launch = node.operation->means<ir::Launch>();
      launch && launch->kernel.makes_pointers)
    return true;
  const Addresses addresses = addresses_in(recording, node.operation->operands);
  return !addresses.named || (reach == ir::Reach::inferred && addresses.hidden);
}

}  // namespace

bool may_hide_pointers(const Recording& recording, Id node) {
  if (!recording.nodes[node].declared.empty()) return false;
  bool hides = hides_effects(recording, recording.nodes[node], ir::Reach::inferred);
  ir::for_each<View>(recording.operation(node).operands, [&](const View& view) {
    const Type& element = recording.element(view);
    hides = hides || could_hide_pointer(element) || element.size == 1 ||
            (core::is_integer(element) && element.size >= sizeof(void*));
  });
  return hides;
}

void add_accesses(const Recording& recording, Id node, std::vector<Access>& accesses) {
  const Operation& operation = recording.operation(node);
  const std::vector<View>& declared = recording.nodes[node].declared;
  const auto add = [&](const View& view) {
    if (view.bytes > 0 && view.use != Use::declared) accesses.push_back(access_of(recording, view));
  };
  ir::for_each<View>(operation.operands, add);
  std::ranges::for_each(declared, add);
  const ir::Effects effects = operation.effects();
  if (effects.reach == ir::Reach::nothing) return;

  accesses.push_back({.space = Access::anything,
                      .writes = hides_effects(recording, recording.nodes[node], effects.reach)});
  if (effects.sequence) accesses.push_back({.space = *effects.sequence, .writes = true});
  if (effects.kernel != nullptr) {
    const std::uint64_t space = ir::access_of(*effects.kernel->code, {}).space;
    const auto names_one = [&](const View& view) {
      return access_of(recording, view).space == space;
    };
    if (std::ranges::none_of(declared, names_one)) {
      for (const code::VariableUse use : effects.kernel->variables)
        accesses.push_back(ir::access_of(*effects.kernel->code, use));
    }
  }
  for (const ir::Body& body : operation.bodies) {
    for (const Id inner : recording.scopes[body.scope].sequence)
      add_accesses(recording, inner, accesses);
  }
}

}  // namespace holdfast::detail::order
