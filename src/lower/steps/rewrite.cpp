#include "lower/steps/rewrite.hpp"

#include <gsl/narrow>

#include <algorithm>

#include "ir/specialised.hpp"
#include "lower/nodes.hpp"

namespace holdfast::detail::lower {
bool holds(const Writer& out, const ir::Rewrite& rewrite) {
  const auto is_reached = [&](const ir::Operand& operand) {
    const auto* view = std::get_if<ir::View>(&operand);
    return view == nullptr || out.state().places[view->buffer].kernels_reach;
  };
  const auto can_run = [&](const ir::Step& step) {
    return std::ranges::all_of(step.members, [&](Id node) {
      if (out.recording().nodes[node].scope != out.recording().nodes[out.step().members[0]].scope)
        out.check_windows(node);
      return std::ranges::all_of(out.recording().operation(node).operands, is_reached);
    });
  };
  return std::ranges::all_of(rewrite.steps, can_run) &&
         rewrite.is_on(out.recording(), out.state()) &&
         rewrite.has_its_sizes(out.recording(), out.state()) &&
         rewrite.has_its_pointers(out.recording(), out.state());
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
      const ir::Geometry shape = shape_now(out.recording(), out.state(), slot.node);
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

bool write_specialised(Writer& out, const ir::Geometry& stated) {
  const ir::SpecialisedKernel& own = *out.step().specialised;
  Functions& functions = out.environment().functions;
  const ir::Geometry shape = own.shape_for(stated);
  cuda::Function function = functions.get(*own.kernel, rewrite::Prologue::none);
  if (!own.suits(stated) || function.most_threads < ir::Geometry::volume(shape.block) ||
      function.most_shared_bytes < shape.shared_bytes)
    return false;
  function = functions.get(*own.kernel, rewrite::Prologue::none, shape, {});
  function.waits = own.waits;
  out.environment().arguments.put(0U, out.prologue() == rewrite::Prologue::release_wait ? 1U : 0U,
                                  stated.grid[0], stated.grid[1], stated.grid[2]);
  out.chained_kernel(function, shape);
  return true;
}

}  // namespace holdfast::detail::lower
