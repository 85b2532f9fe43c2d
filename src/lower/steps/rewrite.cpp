#include "lower/steps/rewrite.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <cstring>

#include "lower/nodes.hpp"

namespace holdfast::detail::lower {
namespace {

ir::Geometry shape_now(const Writer& out, Id node) {
  const ir::Operation& operation = out.recording().operation(node);
  const ir::Launch launch = *operation.means<ir::Launch>();
  return launch.shape.now(launch.kernel, operation.in(out.recording()), out.state());
}

}  // namespace

bool holds(const Writer& out, const ir::Rewrite& rewrite) {
  const auto is_reached = [&](const ir::Operand& operand) {
    const auto* view = std::get_if<ir::View>(&operand);
    return view == nullptr || out.state().places[view->buffer].kernels_reach;
  };
  const auto can_run = [&](const ir::Step& step) {
    return std::ranges::all_of(step.members, [&](Id node) {
      if (out.recording().nodes[node].scope != out.recording().nodes[out.step().members[0]].scope)
        out.check_windows(node);
      return out.is_enabled(node) &&
             std::ranges::all_of(out.recording().operation(node).operands, is_reached);
    });
  };
  const auto fits = [&](const ir::Rewrite::Shape& shape) {
    ir::Geometry now = shape_now(out, shape.node);
    if (shape.may_shrink) now.grid[0] = std::max(now.grid[0], shape.proved.grid[0]);
    return now.grid == shape.proved.grid && now.block == shape.proved.block &&
           now.shared_bytes == shape.proved.shared_bytes;
  };
  const auto is_as_at_first = [&](Id param) {
    return ir::same_value(out.state().params[param], out.recording().initial_values[param]);
  };
  const auto points_there = [&](const ir::Rewrite::Pointer& pointer) {
    const Value whole =
        out.evaluate(out.recording().operation(pointer.node).operands[pointer.argument]);
    const std::byte* const address = out.state().address(pointer.view);
    return std::memcmp(static_cast<const std::byte*>(whole.object.get()) + pointer.offset, &address,
                       sizeof address) == 0;
  };
  return std::ranges::all_of(rewrite.steps, can_run) && std::ranges::all_of(rewrite.shapes, fits) &&
         std::ranges::all_of(rewrite.params, is_as_at_first) &&
         std::ranges::all_of(rewrite.pointers, points_there);
}

void write_apart(Writer& out, const ir::Rewrite& rewrite) {
  for (const ir::Step& step : rewrite.steps) {
    const auto* fused = std::get_if<ir::Step::Elementwise>(&step.form);
    out.part(step.members, [&] {
      fused != nullptr ? write_transforms(out, *fused->fusion, step.members)
                       : write_node(out, step.members[0]);
    });
  }
}

std::uint64_t put_slots(const Writer& out, ArgumentPack& arguments,
                        std::span<const ir::Slot> slots) {
  std::uint64_t most_threads = 0;
  for (const ir::Slot& slot : slots) {
    const ir::Operation& operation = out.recording().operation(slot.node);
    if (slot.index == ir::Slot::threads) {
      const ir::Geometry shape = shape_now(out, slot.node);
      const std::uint64_t threads =
          ir::Geometry::volume(shape.grid) * ir::Geometry::volume(shape.block);
      arguments.put(gsl::narrow<std::uint32_t>(threads));
      most_threads = std::max(most_threads, threads);
    } else if (!slot.variable.empty()) {
      arguments.put(out.environment().functions.address_of(out.recording(), slot));
    } else if (const auto* view = std::get_if<ir::View>(&slot.operand)) {
      arguments.put(out.state().address(*view));
    } else {
      ir::store(out.evaluate(slot.operand), *slot.type, arguments.add(slot.type->size),
                operation.where, [&] {
                  const auto launch = operation.means<ir::Launch>();
                  return launch ? ir::argument_text(launch->kernel, slot.index) : operation.title();
                });
    }
  }
  return most_threads;
}

}  // namespace holdfast::detail::lower
