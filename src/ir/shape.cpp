#include "ir/shape.hpp"

#include <algorithm>

#include "ir/kind.hpp"

namespace holdfast::detail::ir {
namespace {

using Numbers = std::array<std::uint64_t, std::tuple_size_v<decltype(StatedShape::extents)>>;

constexpr std::array extent_names{"grid.x",  "grid.y",    "grid.z",    "block.x",   "block.y",
                                  "block.z", "cluster.x", "cluster.y", "cluster.z", "shared_bytes"};
// No GPU allows more. What this one allows is checked at instantiation.
constexpr Numbers extent_limits{0x7FFFFFFF, 65535, 65535, 1024, 1024, 64, 16, 16, 16, 1U << 20U};

std::string triple(const Geometry::Triple& t) {
  if (t[2] != 1) return core::cat('(', t[0], ", ", t[1], ", ", t[2], ')');
  return t[1] != 1 ? core::cat('(', t[0], ", ", t[1], ')') : core::cat(t[0]);
}

Geometry checked_geometry(const StatedShape& shape, bool cooperative, const code::Kernel& kernel,
                          Where where, Numbers numbers) {
  const auto refuse = [&](const auto&... parts) {
    core::fail(where, "kernel ", kernel.name, ": ", parts...);
  };
  const auto within = [&](std::size_t i, std::uint64_t least) {
    if (numbers.at(i) < least || numbers.at(i) > extent_limits.at(i)) {
      refuse(extent_names.at(i), " is ", numbers.at(i), ", but must be from ", least, " to ",
             extent_limits.at(i),
             i < 3 && numbers.at(i) == 0 ? "; use cover(n) for work that may be empty" : "");
    }
    return static_cast<unsigned>(numbers.at(i));
  };
  const ptx::LaunchRules& rules = kernel.rules;
  Geometry result{.shared_bytes = within(StatedShape::shared_bytes, 0),
                  .cooperative = cooperative,
                  .covers = shape.covers};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    result.block.at(axis) = within(StatedShape::block + axis, 1);
    result.cluster.at(axis) = within(StatedShape::cluster + axis, 1);
  }
  // What the kernel requires takes the place of a default.
  if (rules.block && result.block != *rules.block) {
    if (result.block != Geometry::Triple{shape.covers ? 256U : 1U, 1, 1})
      refuse("it requires a block of ", triple(*rules.block), ", and not ", triple(result.block));
    result.block = *rules.block;
  }
  if (Geometry::volume(result.cluster) == 1) {
    if (rules.needs_cluster && !rules.cluster)
      refuse("it must be launched in clusters; give its shape a .cluster");
  } else if (rules.cluster && result.cluster != *rules.cluster) {
    refuse("it requires a cluster of ", triple(*rules.cluster), ", and not ",
           triple(result.cluster));
  }
  const Geometry::Triple cluster = rules.cluster.value_or(result.cluster);
  if (rules.cluster) result.cluster = {1, 1, 1};  // the driver takes it from the kernel

  for (std::size_t axis = 0; axis < 3; ++axis) {
    const unsigned block = result.block.at(axis);
    std::uint64_t& blocks = numbers.at(axis);
    if (shape.covers) blocks = blocks / block + (blocks % block != 0 ? 1 : 0);
    if (blocks <= extent_limits[0] && shape.covers)
      blocks = core::round_up(blocks, cluster.at(axis));
    if (blocks <= extent_limits[0] && !shape.covers && rules.grid_counts_clusters)
      blocks *= cluster.at(axis);
    result.grid.at(axis) =
        within(axis, shape.covers || shape.extents.at(axis).operand != none ? 0 : 1);
    if (blocks % cluster.at(axis) != 0) {
      refuse(extent_names.at(axis), " is ", blocks, ", which is not a multiple of the cluster's ",
             cluster.at(axis));
    }
  }
  if (const auto threads = Geometry::volume(result.block); threads > 1024) {
    refuse("a block of ", threads, " threads is more than the limit of 1024");
  }
  const unsigned most = std::min(16U, rules.most_in_cluster.value_or(16));
  if (const auto blocks = Geometry::volume(cluster); blocks > most) {
    refuse("a cluster of ", blocks, " blocks is more than the limit of ", most,
           most < 16 ? " in its launch bounds" : "");
  }
  return result;
}

template <class Evaluate>
Geometry geometry_from(const LaunchShape& launch, const code::Kernel& kernel,
                       const Operands& operands, Evaluate value_of) {
  const auto& extents = launch.varying->extents;
  Numbers numbers{};
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const auto& [value, operand] = extents.at(i);
    numbers.at(i) = operand == none ? value
                                    : count_of(value_of(operands.list[operand]), extent_names.at(i),
                                               operands.where);
  }
  return checked_geometry(*launch.varying, launch.constant.cooperative, kernel, operands.where,
                          numbers);
}

}  // namespace

std::string Geometry::text() const {
  return core::cat("grid ", triple(grid), ", block ", triple(block),
                   volume(cluster) > 1 ? ", cluster " + triple(cluster) : "",
                   shared_bytes > 0 ? ", shared " + core::byte_size(shared_bytes) : "",
                   cooperative ? ", cooperative" : "");
}

Geometry LaunchShape::now(const code::Kernel& kernel, const Operands& operands,
                          const State& state) const {
  if (!varying) return constant;
  std::int64_t room = 0;
  return geometry_from(*this, kernel, operands, [&](const Operand& operand) {
    return evaluate(operands.recording, state, operand, room);
  });
}

std::optional<Geometry> LaunchShape::given(const code::Kernel& kernel, const Operands& operands,
                                           gsl::span<const Value> params) const {
  if (!varying) return constant;
  const auto is_derived = [&](const StatedShape::Extent& extent) {
    return extent.operand != none && known_value(operands.list[extent.operand], params) == nullptr;
  };
  if (std::ranges::any_of(varying->extents, is_derived)) return std::nullopt;
  return geometry_from(*this, kernel, operands,
                       [&](const Operand& operand) { return *known_value(operand, params); });
}

void LaunchShape::check(const code::Kernel& kernel, const Operands& operands,
                        const Params& params) const {
  if (!varying) return;
  Id first_param = none;
  bool several = false;
  for (std::size_t i = 0; i < varying->extents.size(); ++i) {
    if (varying->extents.at(i).operand == none) continue;
    const Operand& operand = operands.list[varying->extents.at(i).operand];
    if (const Value* value = known_value(operand, params.values))
      count_of(*value, extent_names.at(i), operands.where);
    if (const auto* use = std::get_if<ParamUse>(&operand)) {
      several = several || (first_param != none && first_param != use->param);
      first_param = use->param;
    }
  }
  if (params.are_settled || !several) std::ignore = given(kernel, operands, params.values);
}

bool LaunchShape::may_have_clusters() const {
  if (!varying) return Geometry::volume(constant.cluster) > 1;
  return std::ranges::any_of(
      gsl::span(varying->extents).subspan(StatedShape::cluster, 3),
      [](const auto& extent) { return extent.operand != none || extent.value != 1; });
}

Geometry constant_geometry(const StatedShape& stated, bool cooperative, const code::Kernel& kernel,
                           Where where) {
  Numbers numbers{};
  std::ranges::transform(stated.extents, numbers.begin(), &StatedShape::Extent::value);
  return checked_geometry(stated, cooperative, kernel, where, numbers);
}

}  // namespace holdfast::detail::ir
