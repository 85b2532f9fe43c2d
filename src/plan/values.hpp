// What a node's operands come to, given the params and addresses of one moment.
#pragma once

#include <gsl/span>

#include "plan/recording.hpp"

namespace holdfast::plan {

struct Place {
  std::byte* address = nullptr;
  Space space = Space::device;
  bool kernels_reach = true;  // false for pageable memory, and for another GPU's
  /// The driver's number for bound memory. An address can be freed and given out again.
  std::uint64_t allocation = 0;

  bool operator==(const Place&) const = default;
  [[nodiscard]] Place advanced(std::size_t bytes) const {
    return {address + bytes, space, kernels_reach, allocation};
  }
  [[nodiscard]] bool is_pageable() const { return space == Space::host && !kernels_reach; }
};

/// What may differ between execs, and between launches.
struct State {
  std::vector<Value> params{};
  std::vector<Place> places{};   // one for each buffer
  std::vector<bool> disabled{};  // one for each node

  [[nodiscard]] std::byte* address(const View& view) const {
    return places[view.buffer].address + view.offset;
  }
  [[nodiscard]] Place place(const View& view) const {
    return places[view.buffer].advanced(view.offset);
  }
};

/// Whether the node, and every subgraph around it, is on.
bool is_enabled(const Recording& recording, const State& state, Id node);

/// Runs a derive or capture function. Throws if this thread is inside it already.
void call(detail::Closure& closure, const detail::Slot* slots, detail::Exchange& exchange,
          Where where);

/// The value of an operand that is not a view. Runs the user's function for a derived one.
Value evaluate(const Recording& recording, const State& state, const Operand& operand);

/// A closure's arguments, and the values that they point to.
struct Arguments {
  std::vector<detail::Slot> slots;
  std::vector<Owner> values;
};
Arguments arguments_for(const Recording& recording, const State& state,
                        const std::vector<Operand>& operands);

/// Writes `value`, which is operand `index`, as a `to`. Throws if it does not fit.
void store(const Recording& recording, const Operation& operation, std::size_t index,
           const Value& value, const Type& to, void* out);

/// `value` as a number of things. Throws if it is negative.
std::uint64_t count_of(const Value& value, std::string_view what, Where where);

/// A shape with no varying number. Throws if no GPU could launch it.
Geometry constant_geometry(const Operation& launch, const StatedShape& shape);

/// A kernel's shape at this moment. Throws likewise.
Geometry geometry(const Recording& recording, const State& state, const Operation& launch);

/// The same from params alone; nothing if a derived argument is in the shape.
std::optional<Geometry> geometry(const Operation& launch, gsl::span<const Value> params);

/// Throws unless every constant and param fits where the operation uses it. A shape that depends on
/// several params is checked only if `whole_shape`, because they are set one at a time.
void check_values(const Recording& recording, const Operation& operation,
                  gsl::span<const Value> params, bool whole_shape);

}  // namespace holdfast::plan
