#include "ir/rewrite.hpp"

#include <algorithm>
#include <cstring>

#include "ir/fused_kernel.hpp"
#include "ir/tiling.hpp"

namespace holdfast::detail::ir {

bool Rewrite::is_on(const Recording& recording, const State& state) const {
  return std::ranges::all_of(steps, [&](const Step& step) {
    return std::ranges::all_of(step.members,
                               [&](Id node) { return is_enabled(recording, state, node); });
  });
}

bool Rewrite::has_its_sizes(const Recording& recording, const State& state) const {
  const auto fits = [&](const Shape& shape) {
    Geometry now = shape_now(recording, state, shape.node);
    if (shape.may_shrink) now.grid[0] = std::max(now.grid[0], shape.proved.grid[0]);
    return now.grid == shape.proved.grid && now.block == shape.proved.block &&
           now.shared_bytes == shape.proved.shared_bytes;
  };
  const auto is_as_at_first = [&](Id param) {
    return same_value(state.params[param], recording.initial_values[param]);
  };
  return std::ranges::all_of(shapes, fits) && std::ranges::all_of(params, is_as_at_first);
}

bool Rewrite::has_its_pointers(const Recording& recording, const State& state) const {
  return std::ranges::all_of(pointers, [&](const Pointer& pointer) {
    const Value whole =
        evaluate(recording, state, recording.operation(pointer.node).operands[pointer.argument]);
    const std::byte* const address = state.address(pointer.view);
    return std::memcmp(static_cast<const std::byte*>(whole.object.get()) + pointer.offset, &address,
                       sizeof address) == 0;
  });
}

const Rewrite* rewrite_in(const Step& step) {
  if (const auto* fused = std::get_if<Step::Fused>(&step.form)) return fused->rewrite.get();
  const auto* tiled = std::get_if<Step::Tiled>(&step.form);
  return tiled != nullptr ? tiled->tiling.get() : nullptr;
}

Geometry shape_now(const Recording& recording, const State& state, Id node) {
  const Operation& operation = recording.operation(node);
  const Launch launch = *operation.means<Launch>();
  return launch.shape.now(launch.kernel, operation.in(recording), state);
}

}  // namespace holdfast::detail::ir
