#include "order/accesses.hpp"

#include <algorithm>

#include "core/fields.hpp"

namespace holdfast::detail::order {
namespace {

using ir::Derived;
using ir::DerivedPointer;
using ir::Operand;

/// A struct that holds a pointer is aligned like one, unless it is packed.
bool could_hide_pointer(const Type& type) {
  return core::may_hold_pointer(type) ||
         (type.kind == Kind::record && type.size >= sizeof(void*) &&
          (type.alignment >= alignof(void*) || type.alignment == 1));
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
      const Addresses one =
          derived != nullptr ? known.at(derived->get())
          : std::holds_alternative<View>(operand)
              ? Addresses{true, type.kind == Kind::pointer || core::may_hold_pointer(type)}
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

/// Going by its operands' types. A node that names no memory must be there for something else.
bool seems_to_hide_effects(const Recording& recording, const Node& node, ir::Reach reach) {
  const Addresses addresses = addresses_in(recording, node.operation->operands);
  return !addresses.named || (reach == ir::Reach::inferred && addresses.hidden);
}

/// Whether declarations can be taken for all that a kernel reaches by addresses that are not
/// traced.
bool declares_the_rest(const Recording& recording, const Node& node) {
  const auto is_new = [&](const View& declared) {
    bool is_argument = false;
    ir::for_each<View>(node.operation->operands, [&](const View& view) {
      is_argument =
          is_argument || access_of(recording, view).same_range(access_of(recording, declared));
    });
    return !is_argument;
  };
  return std::ranges::any_of(node.declared, is_new) &&
         (!node.effects->writes_elsewhere ||
          std::ranges::count(node.declared, Use::writes, &View::use) > 0);
}

/// Whether the node may touch memory that it does not name. A kernel's code decides, if it is
/// known.
bool hides_effects(const Recording& recording, const Node& node, ir::Reach reach) {
  if (!node.operation->stays.empty()) return true;
  if (!node.effects) return node.declared.empty() && seems_to_hide_effects(recording, node, reach);
  if (node.effects->reads_elsewhere || node.effects->writes_elsewhere)
    return !declares_the_rest(recording, node);
  // The code cannot show which words of a derived struct are addresses.
  const auto is_derived_struct = [&](const Operand& operand) {
    return std::holds_alternative<DerivedPointer>(operand) &&
           recording.type_of(operand).kind == Kind::record;
  };
  const bool needs_types = std::ranges::any_of(node.operation->operands, is_derived_struct);
  return node.declared.empty() &&
         seems_to_hide_effects(recording, node, needs_types ? reach : ir::Reach::operands);
}

/// Declaring one of a module's variables speaks for that one, and for those that the code does not
/// name. It cannot turn a store into a read.
void add_variables(const Recording& recording, const Node& node, const code::Kernel& kernel,
                   std::vector<Access>& accesses) {
  for (const code::VariableUse use : kernel.variables) {
    const Access access = ir::access_of(*kernel.code, use);
    const auto speaks_for_it = [&](const View& view) {
      const Access declared = access_of(recording, view);
      return use.is_named ? declared.overlaps(access) && (declared.writes || !access.writes)
                          : declared.space == access.space;
    };
    if (access.begin < access.end && std::ranges::none_of(node.declared, speaks_for_it))
      accesses.push_back(access);
  }
}

}  // namespace

bool may_hide_pointers(const Recording& recording, Id node) {
  if (recording.operation(node).is_imported) return true;
  if (!recording.nodes[node].declared.empty()) return false;
  bool hides = seems_to_hide_effects(recording, recording.nodes[node], ir::Reach::inferred);
  ir::for_each<View>(recording.operation(node).operands, [&](const View& view) {
    const Type& element = recording.element(view);
    hides = hides || could_hide_pointer(element) || element.size == 1 ||
            (core::is_integer(element) && element.size >= sizeof(void*));
  });
  return hides;
}

bool is_known_address(const Recording& recording, const Operand& argument) {
  if (std::holds_alternative<View>(argument)) return true;
  const Kind kind = recording.type_of(argument).kind;
  if (!std::holds_alternative<DerivedPointer>(argument))
    return kind == Kind::pointer;  // so it is null
  const Addresses addresses = addresses_in(recording, {argument});
  return (kind == Kind::pointer || kind == Kind::record) && addresses.named && !addresses.hidden;
}

void add_own_accesses(const Recording& recording, Id node, std::vector<Access>& accesses) {
  const Operation& operation = recording.operation(node);
  const std::vector<View>& declared = recording.nodes[node].declared;
  const auto add = [&](const View& view) {
    if (view.bytes > 0 && view.use != Use::declared) accesses.push_back(access_of(recording, view));
  };
  ir::for_each<View>(operation.operands, add);
  std::ranges::for_each(declared, add);
  for (const ir::Reached& reached : recording.nodes[node].reached)
    accesses.emplace_back(access_of(recording, reached.view)).is_certain = reached.is_certain;
  const ir::Effects effects = operation.effects();
  if (effects.reach == ir::Reach::nothing) return;

  accesses.push_back({.space = Access::anything,
                      .writes = hides_effects(recording, recording.nodes[node], effects.reach)});
  if (effects.sequence) accesses.push_back({.space = *effects.sequence, .writes = true});
  if (effects.kernel != nullptr)
    add_variables(recording, recording.nodes[node], *effects.kernel, accesses);
}

void add_accesses(const Recording& recording, Id node, std::vector<Access>& accesses) {
  add_own_accesses(recording, node, accesses);
  for (const ir::Body& body : recording.operation(node).bodies) {
    for (const Id inner : recording.scopes[body.scope].sequence)
      add_accesses(recording, inner, accesses);
  }
}

}  // namespace holdfast::detail::order
