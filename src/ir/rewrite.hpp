// What all kernels that stand for several steps have in common.
#pragma once

#include "ir/plan.hpp"
#include "ir/values.hpp"

namespace holdfast::detail::ir {

/// Where one argument of such a kernel comes from.
struct Slot {
  static constexpr std::size_t threads = ~std::size_t{0};
  Id node;
  std::size_t index;  // among the node's arguments; or `threads`, for how many its shape has now
  Operand operand;
  const Type* type;        // that a value is converted to
  std::string variable{};  // if it is the address of one in the node's module
};

/// The steps that it stands for, and when it may.
struct Rewrite {
  struct Shape {
    Id node;
    Geometry proved;
    bool may_shrink;  // to fewer blocks in x
  };
  /// Eight bytes of a derived argument that must be where a view starts.
  struct Pointer {
    Id node;
    std::size_t argument;
    std::size_t offset;
    View view;
  };
  /// Written in its place, with the plan's true edges, once a node is off or the rest does not
  /// hold.
  std::vector<Step> steps{};
  std::vector<Shape> shapes{};
  std::vector<Pointer> pointers{};
  std::vector<Id> params{};  // that must have their first values

  [[nodiscard]] bool is_on(const Recording& recording, const State& state) const;
  /// Whether its shapes and params are as proved.
  [[nodiscard]] bool has_its_sizes(const Recording& recording, const State& state) const;
  [[nodiscard]] bool has_its_pointers(const Recording& recording, const State& state) const;
};

/// Null unless the step is fused or tiled.
const Rewrite* rewrite_in(const Step& step);

/// Of a launch.
Geometry shape_now(const Recording& recording, const State& state, Id node);

}  // namespace holdfast::detail::ir
