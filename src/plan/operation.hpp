// What one node does, as plain data.
#pragma once

#include <holdfast/detail/closure.hpp>

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <variant>
#include <vector>

#include "core/type.hpp"
#include "jit/elementwise.hpp"

namespace holdfast::plan {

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

/// The derived arguments among the operands, at any depth: each once, after those that it takes.
std::vector<const Derived*> derived_in(std::span<const Operand> operands);

/// A launch shape that CUDA accepts.
struct Geometry {
  using Triple = std::array<unsigned, 3>;
  Triple grid{1, 1, 1};
  Triple block{1, 1, 1};
  Triple cluster{1, 1, 1};
  unsigned shared_bytes = 0;
  bool cooperative = false;

  static std::uint64_t volume(const Triple& t) { return std::uint64_t{t[0]} * t[1] * t[2]; }
  [[nodiscard]] bool empty() const { return volume(grid) == 0; }
};

/// A launch shape as the user gave it.
struct StatedShape {
  struct Extent {
    std::uint64_t value = 1;
    Id operand = none;  // gives the value instead
  };
  static constexpr std::size_t grid = 0, block = 3, cluster = 6, shared_bytes = 9;

  std::array<Extent, 10> extents{};
  bool covers = false;  // the grid's extents count threads
};

// The kinds of node. All keep their buffers and values in `Operation::operands`, so that ordering,
// inlining and updating need not know one kind from another.

/// Operands: to, from.
struct Copy {
  bool automatic = false;  // made by upload or download, so it is ordered even in manual order
};

/// Operands: to, from. In bytes.
struct Copy2D {
  std::size_t width, height, to_pitch, from_pitch;
};

/// Operands: to, value.
struct Fill {};

/// Operands: the kernel's arguments, then the numbers of its shape that vary.
struct KernelLaunch {
  jit::KernelPointer kernel{};
  Geometry geometry{};  // if the shape varies, only `cooperative` counts
  std::shared_ptr<const StatedShape> varying{};
};

/// Operands: out, then the lambda's arguments.
struct Transform {
  std::string lambda;
  jit::Weight weight{};
};

struct HostCall {
  std::shared_ptr<detail::Closure> closure;
};

struct Capture {
  std::shared_ptr<detail::Closure> closure;
};

/// Operands: the flag or index; or, for `repeat`, a buffer to count in and the count.
struct Control {
  enum class Form : std::uint8_t { branch, switch_on, while_loop, repeat };
  Form form = Form::branch;
  std::vector<Id> bodies{};  // scopes
};

/// A subgraph is its start, then its end, then its inlined nodes. The end stands for the whole.
struct GroupStart {};
struct GroupEnd {
  std::size_t size = 0;  // how many nodes follow that belong to it
};

struct Operation {
  std::variant<Copy, Copy2D, Fill, KernelLaunch, Transform, HostCall, Capture, Control, GroupStart,
               GroupEnd>
      kind;
  std::vector<Operand> operands{};
  Where where{};
  std::vector<std::string> warnings{};

  template <class Sort>
  [[nodiscard]] const Sort* as() const {
    return std::get_if<Sort>(&kind);
  }
  [[nodiscard]] const View& view(std::size_t i) const { return std::get<View>(operands[i]); }
  [[nodiscard]] bool runs_users_code() const {
    return as<KernelLaunch>() != nullptr || as<HostCall>() != nullptr || as<Capture>() != nullptr;
  }
  [[nodiscard]] bool is_marker() const {
    return as<GroupStart>() != nullptr || as<GroupEnd>() != nullptr;
  }
};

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

}  // namespace holdfast::plan
