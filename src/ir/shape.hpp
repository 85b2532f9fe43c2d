#pragma once

#include <array>

#include "ir/values.hpp"

namespace holdfast::detail::ir {

struct Operands;
struct Params;

/// A launch shape that CUDA accepts.
struct Geometry {
  using Triple = std::array<unsigned, 3>;
  Triple grid{1, 1, 1};  // always in blocks
  Triple block{1, 1, 1};
  Triple cluster{1, 1, 1};
  unsigned shared_bytes = 0;
  bool cooperative = false;
  bool covers = false;  // so the grid may be rounded up to whole clusters

  static std::uint64_t volume(const Triple& t) { return std::uint64_t{t[0]} * t[1] * t[2]; }
  [[nodiscard]] bool empty() const { return volume(grid) == 0; }
  /// "grid 4, block (16, 16)".
  [[nodiscard]] std::string text() const;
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

/// A kernel's shape. Each call that gives a `Geometry` throws if no GPU could launch it.
struct LaunchShape {
  Geometry constant{};  // if the shape varies, only `cooperative` counts
  std::shared_ptr<const StatedShape> varying{};

  /// At this moment.
  [[nodiscard]] Geometry now(const code::Kernel& kernel, const Operands& operands,
                             const State& state) const;
  /// From params alone; nothing if a derived argument is in the shape.
  [[nodiscard]] std::optional<Geometry> given(const code::Kernel& kernel, const Operands& operands,
                                              gsl::span<const Value> params) const;
  void check(const code::Kernel& kernel, const Operands& operands, const Params& params) const;

  /// Whatever its params and derived arguments become.
  [[nodiscard]] bool may_have_clusters() const;
};

/// Of a shape that has no operand.
Geometry constant_geometry(const StatedShape& stated, bool cooperative, const code::Kernel& kernel,
                           Where where);

}  // namespace holdfast::detail::ir
