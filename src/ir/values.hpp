// What a node's operands come to, given the params and addresses of one moment.
#pragma once

#include <gsl/span>

#include "ir/recording.hpp"

namespace holdfast::detail::ir {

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

/// A size or an offset is out of range, or its arithmetic fails. Other params may mend that, so
/// `instantiate` leaves it for `launch` to throw.
class OutOfRange : public GraphError {
 public:
  using GraphError::GraphError;
};

/// What may differ between execs, and between launches.
struct State {
  std::vector<Value> params{};
  std::vector<Place> places{};   // one for each buffer
  std::vector<bool> disabled{};  // one for each node
  const Recording* recording = nullptr;
  std::vector<std::weak_ptr<const void>> owners{};  // of the places

  /// A window as the plain view that it is at this moment. Throws `OutOfRange`.
  [[nodiscard]] View now(const View& view) const;

  [[nodiscard]] std::byte* address(const View& view) const { return place(view).address; }
  [[nodiscard]] Place place(const View& view) const {
    return places[view.buffer].advanced(view.window ? now(view).offset : view.offset);
  }
};

/// Whether the node, and every subgraph around it, is on.
bool is_enabled(const Recording& recording, const State& state, Id node);

/// The value of a constant or a param; null for any other operand.
const Value* known_value(const Operand& operand, gsl::span<const Value> params);

/// Runs a derive or capture function. Throws if this thread is inside it already.
void call(detail::Closure& closure, const detail::Slot* slots, detail::Exchange& exchange,
          Where where);

/// The value of an operand that is not a view. Runs the user's function for a derived one.
Value evaluate(const Recording& recording, const State& state, const Operand& operand);

/// The same, but arithmetic on integers allocates nothing: its result refers to `room`.
Value evaluate(const Recording& recording, const State& state, const Operand& operand,
               std::int64_t& room);

/// A closure's arguments, and the values that they point to.
struct Arguments {
  std::vector<detail::Slot> slots;
  std::vector<Owner> values;
};
Arguments arguments_for(const Recording& recording, const State& state,
                        const std::vector<Operand>& operands);

[[noreturn]] void fail_fit(const Value& value, const Type& to, Where where, std::string_view what);

/// Writes `value` as a `to`. If it does not fit, throws an error that starts with `what()`.
template <class What>
void store(const Value& value, const Type& to, void* out, Where where, const What& what) {
  if (!core::convert(value, to, out)) fail_fit(value, to, where, what());
}

/// Throws as `store` would, unless `value` is null.
template <class What>
void check_fit(const Value* value, const Type& to, Where where, const What& what) {
  std::uint64_t number = 0;  // only numbers convert
  if (value != nullptr && !core::same_layout(*value->type, to))
    store(*value, to, &number, where, what);
}

/// `value` as a number of things. Throws if it is negative.
std::uint64_t count_of(const Value& value, std::string_view what, Where where);

}  // namespace holdfast::detail::ir
