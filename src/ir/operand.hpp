// What a node takes: values, parts of buffers, params, and what is derived from those.
#pragma once

#include <holdfast/detail/closure.hpp>

#include <cstdint>
#include <map>
#include <span>
#include <variant>
#include <vector>

#include "core/type.hpp"

namespace holdfast::detail::ir {

/// An index into one of a recording's lists, or into a schedule.
using Id = std::uint32_t;
inline constexpr Id none = ~Id{0};

enum class Use : std::uint8_t {
  reads,
  writes,
  declared,  ///< `.reads` or `.writes` speaks for this buffer instead
};

/// Some bytes of a buffer, and what a node does with them.
struct View {
  Id buffer = none;
  Use use = Use::reads;
  std::size_t offset = 0;
  std::size_t bytes = 0;
};

struct ParamUse {
  Id param = none;
};

struct Derived;
using DerivedPointer = std::shared_ptr<const Derived>;
using Operand = std::variant<Value, View, ParamUse, DerivedPointer>;

/// Several may take the same one, so they form a graph and not a tree.
struct Derived {
  const Type* result = nullptr;
  std::shared_ptr<detail::Closure> closure{};
  std::vector<Operand> operands{};
  Where where{};  // of the call that took it
};

/// Whether the two always have the same value, or the same address.
bool same_value(const Operand& a, const Operand& b);

/// The derived arguments among the operands, at any depth: each once, after those that it takes.
std::vector<const Derived*> derived_in(std::span<const Operand> operands);

/// Calls `visit` for each `Leaf` (a `View`, `ParamUse` or `Value`) in the operands, those of
/// derived arguments included.
template <class Leaf, class Visit>
void for_each(const std::vector<Operand>& operands, const Visit& visit) {
  const auto visit_leaves = [&](const std::vector<Operand>& list) {
    for (const Operand& operand : list) {
      if (const auto* leaf = std::get_if<Leaf>(&operand)) visit(*leaf);
    }
  };
  visit_leaves(operands);
  for (const Derived* derived : derived_in(operands)) visit_leaves(derived->operands);
}

/// The operands with each view and param replaced by what `replace` returns for it.
template <class Replace>
std::vector<Operand> rewritten(std::vector<Operand> operands, const Replace& replace) {
  std::map<const Derived*, DerivedPointer> copies;
  const auto rewrite = [&](std::vector<Operand>& list) {
    for (Operand& operand : list) {
      if (const auto* view = std::get_if<View>(&operand)) {
        operand = replace(*view);
      } else if (const auto* use = std::get_if<ParamUse>(&operand)) {
        operand = replace(*use);
      } else if (const auto* derived = std::get_if<DerivedPointer>(&operand)) {
        operand = copies.at(derived->get());
      }
    }
  };
  for (const Derived* derived : derived_in(operands)) {
    Derived copy = *derived;
    rewrite(copy.operands);
    copies[derived] = std::make_shared<const Derived>(std::move(copy));
  }
  rewrite(operands);
  return operands;
}

}  // namespace holdfast::detail::ir
