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

struct Window;

/// Some bytes of a buffer, and what a node does with them.
struct View {
  Id buffer = none;
  Use use = Use::reads;
  std::size_t offset = 0;
  std::size_t bytes = 0;          // of a window, the most
  const Type* element = nullptr;  // if it is not the buffer's
  /// If set, it is a part of the window's extent, which starts at `offset`.
  std::shared_ptr<const Window> window{};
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
  Where where{};       // of the call that took it, or of its operator
  char operation = 0;  // such as '+', in place of a closure
};

/// How a view follows params.
struct Window {
  std::size_t extent = 0;  // the bytes that it might cover
  std::vector<Narrowing> steps{};
  std::vector<Operand> numbers{};  // the offset and the count of each
};

/// Whether the two always have the same value, or the same address.
bool same_value(const Operand& a, const Operand& b);

/// Whether it is arithmetic on constants and params alone, with few enough terms to walk as a tree.
bool is_simple_arithmetic(const Operand& operand);

/// The derived arguments among the operands, at any depth: each once, after those that it takes.
std::vector<const Derived*> derived_in(std::span<const Operand> operands);

/// Calls `visit` for each `Leaf` (a `View`, `ParamUse` or `Value`) in the operands, those of
/// derived arguments and windows included.
template <class Leaf, class Visit>
void for_each(const std::vector<Operand>& operands, const Visit& visit) {
  const auto visit_leaves = [&](const std::vector<Operand>& list) {
    for (const Operand& operand : list) {
      if (const auto* leaf = std::get_if<Leaf>(&operand)) visit(*leaf);
      const auto* view = std::get_if<View>(&operand);
      if (view == nullptr || !view->window) continue;
      for (const Operand& number : view->window->numbers) {
        if (const auto* leaf = std::get_if<Leaf>(&number)) visit(*leaf);
      }
    }
  };
  visit_leaves(operands);
  for (const Derived* derived : derived_in(operands)) visit_leaves(derived->operands);
}

/// The operands with each view and param replaced by what `replace` returns for it.
template <class Replace>
std::vector<Operand> rewritten(std::vector<Operand> operands, const Replace& replace) {
  std::map<const Derived*, DerivedPointer> copies;
  const auto rewrite_value = [&](Operand& operand) {
    if (const auto* use = std::get_if<ParamUse>(&operand)) {
      operand = replace(*use);
    } else if (const auto* derived = std::get_if<DerivedPointer>(&operand)) {
      operand = copies.at(derived->get());
    }
  };
  const auto rewrite = [&](std::vector<Operand>& list) {
    for (Operand& operand : list) {
      auto* view = std::get_if<View>(&operand);
      if (view != nullptr && view->window) {
        Window copy = *view->window;
        for (Operand& number : copy.numbers) rewrite_value(number);
        view->window = std::make_shared<const Window>(std::move(copy));
      }
      view != nullptr ? void(operand = replace(*view)) : rewrite_value(operand);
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
