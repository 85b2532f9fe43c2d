#include "plan/values.hpp"

#include <gsl/util>

#include <algorithm>

#include "plan/describe.hpp"

namespace holdfast::plan {
namespace {

using Numbers = std::array<std::uint64_t, std::tuple_size_v<decltype(StatedShape::extents)>>;

constexpr std::array extent_names{"grid.x",  "grid.y",    "grid.z",    "block.x",   "block.y",
                                  "block.z", "cluster.x", "cluster.y", "cluster.z", "shared_bytes"};
// No GPU allows more. What this one allows is checked at instantiation.
constexpr Numbers extent_limits{0x7FFFFFFF, 65535, 65535, 1024, 1024, 64, 16, 16, 16, 1U << 20U};

const Value* known_value(const Operand& operand, gsl::span<const Value> params) {
  const auto* use = std::get_if<ParamUse>(&operand);
  return use != nullptr ? &params[use->param] : std::get_if<Value>(&operand);
}

Geometry checked_geometry(const Operation& operation, const StatedShape& shape, Numbers numbers) {
  const auto& launch = *operation.as<KernelLaunch>();
  const auto refuse = [&](const auto&... parts) {
    core::fail(operation.where, "kernel ", launch.kernel->name, ": ", parts...);
  };
  const auto within = [&](std::size_t i, std::uint64_t least) {
    if (numbers.at(i) < least || numbers.at(i) > extent_limits.at(i)) {
      refuse(extent_names.at(i), " is ", numbers.at(i), ", but must be from ", least, " to ",
             extent_limits.at(i),
             i < 3 && numbers.at(i) == 0 ? "; use cover(n) for work that may be empty" : "");
    }
    return static_cast<unsigned>(numbers.at(i));
  };
  Geometry result{.shared_bytes = within(StatedShape::shared_bytes, 0),
                  .cooperative = launch.geometry.cooperative};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const unsigned block = result.block.at(axis) = within(StatedShape::block + axis, 1);
    const unsigned cluster = result.cluster.at(axis) = within(StatedShape::cluster + axis, 1);
    std::uint64_t& blocks = numbers.at(axis);
    if (shape.covers) {
      blocks = blocks / block + (blocks % block != 0 ? 1 : 0);
      if (blocks <= extent_limits[0]) blocks = core::round_up(blocks, cluster);
    }
    result.grid.at(axis) =
        within(axis, shape.covers || shape.extents.at(axis).operand != none ? 0 : 1);
    if (blocks % cluster != 0) {
      refuse(extent_names.at(axis), " is ", blocks, ", which is not a multiple of the cluster's ",
             cluster);
    }
  }
  if (const auto threads = Geometry::volume(result.block); threads > 1024) {
    refuse("a block of ", threads, " threads is more than the limit of 1024");
  }
  if (const auto blocks = Geometry::volume(result.cluster); blocks > 16) {
    refuse("a cluster of ", blocks, " blocks is more than the limit of 16");
  }
  return result;
}

template <class Evaluate>
Geometry geometry_from(const Operation& operation, const StatedShape& stated, Evaluate value_of) {
  const auto& shape = stated.extents;
  Numbers numbers{};
  for (std::size_t i = 0; i < shape.size(); ++i) {
    numbers.at(i) = shape.at(i).operand == none
                        ? shape.at(i).value
                        : count_of(value_of(operation.operands[shape.at(i).operand]),
                                   extent_names.at(i), operation.where);
  }
  return checked_geometry(operation, stated, numbers);
}

void check_shape(const Operation& operation, gsl::span<const Value> params, bool whole_shape) {
  Id first_param = none;
  bool several = false;
  const auto& shape = operation.as<KernelLaunch>()->varying->extents;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape.at(i).operand == none) continue;
    const Operand& operand = operation.operands[shape.at(i).operand];
    if (const Value* value = known_value(operand, params)) {
      count_of(*value, extent_names.at(i), operation.where);
    }
    if (const auto* use = std::get_if<ParamUse>(&operand)) {
      several = several || (first_param != none && first_param != use->param);
      first_param = use->param;
    }
  }
  if (whole_shape || !several) geometry(operation, params);
}

using Results = std::map<const Derived*, Owner>;

Arguments arguments_from(const Recording& recording, const State& state,
                         const std::vector<Operand>& operands, const Results& results) {
  Arguments arguments;
  for (const Operand& operand : operands) {
    if (const auto* view = std::get_if<View>(&operand)) {
      arguments.slots.push_back({state.address(*view), recording.count(*view)});
      continue;
    }
    const Value* value = known_value(operand, state.params);
    arguments.values.push_back(
        value != nullptr ? value->object : results.at(std::get<DerivedPointer>(operand).get()));
    arguments.slots.push_back({arguments.values.back().get(), 1});
  }
  return arguments;
}

Results derive_all(const Recording& recording, const State& state,
                   std::span<const Operand> operands) {
  Results results;
  for (const Derived* derived : derived_in(operands)) {
    const Arguments arguments = arguments_from(recording, state, derived->operands, results);
    detail::Exchange exchange;
    call(*derived->closure, arguments.slots.data(), exchange, derived->where);
    results[derived] = std::move(exchange.result);
  }
  return results;
}

}  // namespace

void call(detail::Closure& closure, const detail::Slot* slots, detail::Exchange& exchange,
          Where where) {
  struct Frame {
    const detail::Closure* closure;
    const Frame* outer;
  };
  thread_local const Frame* innermost = nullptr;
  for (const Frame* frame = innermost; frame != nullptr; frame = frame->outer) {
    if (frame->closure != &closure) continue;
    core::fail(where, "this node's derive or capture function uses an exec of its own graph, ",
               "which would have to call it again before it has returned");
  }
  const Frame frame{&closure, innermost};
  innermost = &frame;
  const auto leave = gsl::finally([&] { innermost = frame.outer; });
  closure(slots, exchange);
}

bool is_enabled(const Recording& recording, const State& state, Id node) {
  for (; node != none; node = recording.nodes[node].group) {
    if (state.disabled[node]) return false;
  }
  return true;
}

Value evaluate(const Recording& recording, const State& state, const Operand& operand) {
  if (const Value* value = known_value(operand, state.params)) return *value;
  const Derived* derived = std::get<DerivedPointer>(operand).get();
  return {derived->result, derive_all(recording, state, {&operand, 1}).at(derived)};
}

Arguments arguments_for(const Recording& recording, const State& state,
                        const std::vector<Operand>& operands) {
  return arguments_from(recording, state, operands, derive_all(recording, state, operands));
}

void store(const Recording& recording, const Operation& operation, std::size_t index,
           const Value& value, const Type& to, void* out) {
  if (core::convert(value, to, out)) return;
  const auto* launch = operation.as<KernelLaunch>();
  core::fail(operation.where,
             launch != nullptr
                 ? core::cat("kernel ", jit::signature(*launch->kernel), ", argument ", index + 1)
                 : title(recording, operation),
             ":\n  ", core::show(value), " does not fit in ", core::spell(to));
}

std::uint64_t count_of(const Value& value, std::string_view what, Where where) {
  std::uint64_t count = 0;
  if (!core::convert(value, *detail::type_of<std::uint64_t>, &count)) {
    core::fail(where, what, " is ", core::show(value), ", but cannot be negative");
  }
  return count;
}

Geometry constant_geometry(const Operation& launch, const StatedShape& shape) {
  return geometry_from(launch, shape,
                       [](const Operand& operand) { return std::get<Value>(operand); });
}

Geometry geometry(const Recording& recording, const State& state, const Operation& launch) {
  const auto& [kernel, constant, varying] = *launch.as<KernelLaunch>();
  if (!varying) return constant;
  return geometry_from(launch, *varying,
                       [&](const Operand& operand) { return evaluate(recording, state, operand); });
}

std::optional<Geometry> geometry(const Operation& launch, gsl::span<const Value> params) {
  const auto& [kernel, constant, varying] = *launch.as<KernelLaunch>();
  if (!varying) return constant;
  const auto is_derived = [&](const StatedShape::Extent& extent) {
    return extent.operand != none &&
           known_value(launch.operands[extent.operand], params) == nullptr;
  };
  if (std::ranges::any_of(varying->extents, is_derived)) return std::nullopt;
  return geometry_from(launch, *varying,
                       [&](const Operand& operand) { return *known_value(operand, params); });
}

void check_values(const Recording& recording, const Operation& operation,
                  gsl::span<const Value> params, bool whole_shape) {
  const auto check = [&](std::size_t index, const Type& to) {
    const Value* value = known_value(operation.operands[index], params);
    if (value == nullptr || core::same_layout(*value->type, to)) return;
    std::uint64_t number = 0;
    store(recording, operation, index, *value, to, &number);
  };
  if (const auto* launch = operation.as<KernelLaunch>()) {
    const auto& parameters = launch->kernel->parameters;
    for (std::size_t i = 0; i < parameters.size(); ++i) check(i, parameters[i].type);
    if (launch->varying) check_shape(operation, params, whole_shape);
  } else if (operation.as<Fill>() != nullptr) {
    check(1, recording.element(operation.view(0)));
  } else if (const auto* control = operation.as<Control>();
             control != nullptr && control->form == Control::Form::repeat) {
    const Value* count = known_value(operation.operands[1], params);
    if (count != nullptr) count_of(*count, "repeat's count", operation.where);
  }
}

}  // namespace holdfast::plan
