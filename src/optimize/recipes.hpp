// Keys for the kernel cache, made from what a rewrite is told and not from the code that it writes.
// So a warm start writes no code.
#pragma once

#include <gsl/assert>

#include <ranges>

#include "compile/toolchain/cache.hpp"
#include "rewrite/addresses.hpp"
#include "rewrite/fuse.hpp"
#include "rewrite/pivot_tiles.hpp"
#include "rewrite/reduction/tails.hpp"
#include "rewrite/specialise/specialise.hpp"
#include "rewrite/tiles.hpp"

namespace holdfast::detail::optimize {

// A key without some member would find stale code. This compiles only if it names them all.
#define HOLDFAST_MEMBERS(Type, ...)         \
  inline auto members_of(const Type& all) { \
    const auto& [__VA_ARGS__] = all;        \
    return std::tie(__VA_ARGS__);           \
  }
HOLDFAST_MEMBERS(analysis::Grid, blocks, block)
HOLDFAST_MEMBERS(analysis::Turn, block, edge)
HOLDFAST_MEMBERS(rewrite::PointerField, parameter, offset, has_bias)
HOLDFAST_MEMBERS(rewrite::Slot, bytes, alignment, constant_bytes)
HOLDFAST_MEMBERS(rewrite::Cuboid, low, high)
HOLDFAST_MEMBERS(rewrite::Lattice, axes, pitches, period, is_torus)

HOLDFAST_MEMBERS(rewrite::FusionPlan, sequences, block, waits, slots, shows_shapes)
HOLDFAST_MEMBERS(rewrite::FusionPlan::Sequence, parts, cells, blocks)
HOLDFAST_MEMBERS(rewrite::FusionPlan::Cell, bytes, stores)
HOLDFAST_MEMBERS(rewrite::FusionPlan::Treatment, changes, cell)
HOLDFAST_MEMBERS(rewrite::FusionPlan::Part, kernel, grid, slots, treatments, follows_barrier,
                 stride, order, limit, turns)

HOLDFAST_MEMBERS(rewrite::Tiles, lattice, domain, tile, halo, block, fields, parts, round, waits,
                 slots)
HOLDFAST_MEMBERS(rewrite::Tiles::Field, element_bytes, count, first, stride, changed, is_loaded,
                 is_stored)
HOLDFAST_MEMBERS(rewrite::Tiles::Part, threads, slots, fields, margin, follows_barrier, handover)
HOLDFAST_MEMBERS(rewrite::Tiles::Threads, kernel, grid, origin, factors, accesses)
HOLDFAST_MEMBERS(rewrite::Tiles::Access, layer, distances)
HOLDFAST_MEMBERS(rewrite::Tails, kernel, grid, steps, waits, slots)
HOLDFAST_MEMBERS(rewrite::Tails::Step, slots, handover)

HOLDFAST_MEMBERS(rewrite::PivotTiles, matrix, stride, tile, pivots, block, fields, parts, rounds,
                 first_pivot, rounds_to_run, waits, slots, steady_slots)
HOLDFAST_MEMBERS(rewrite::PivotTiles::Field, element_bytes, count, has_side)
HOLDFAST_MEMBERS(rewrite::PivotTiles::Part, kernel, block, factors, fields, targets)
HOLDFAST_MEMBERS(rewrite::PivotTiles::Launch, arguments, origin, blocks)

HOLDFAST_MEMBERS(rewrite::LaunchFacts, parameters, block, grid, has_huge_buffer)
HOLDFAST_MEMBERS(rewrite::LaunchFacts::Parameter, memory, bytes)
HOLDFAST_MEMBERS(rewrite::Recipe, loads_ahead, lanes, axis, is_wide, pieces, waits)
#undef HOLDFAST_MEMBERS

class RecipeKey {
 public:
  /// `rewrite` names what is done with the inputs.
  template <class... Inputs>
  static std::string of(std::string_view rewrite, const Inputs&... inputs) {
    RecipeKey key;
    key.add(std::tie(rewrite, inputs...));
    return compile::long_digest(key.bytes_);
  }

 private:
  template <class T>
  void add(const T& value) {
    if constexpr (std::is_pointer_v<T>) {
      add_kernel(*value);
    } else if constexpr (std::is_scalar_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (requires { value.has_value(); }) {
      add(value.has_value());
      if (value) add(*value);
    } else if constexpr (std::ranges::range<T>) {
      add(std::size(value));
      for (const auto& element : value) add(element);
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
      std::apply([&](const auto&... members) { (add(members), ...); }, value);
    } else {
      add(members_of(value));
    }
  }

  /// A rewrite can tell one kernel that comes twice from two that are alike.
  void add_kernel(const analysis::KernelInfo& kernel) {
    Expects(!kernel.origin.empty());
    const auto [number, is_new] = kernels_.try_emplace(&kernel, kernels_.size());
    add(number->second);
    if (is_new) compile::extend_key(bytes_, kernel.origin);
  }

  std::string bytes_;
  std::map<const analysis::KernelInfo*, std::size_t> kernels_;
};

}  // namespace holdfast::detail::optimize
