#include <gsl/narrow>

#include "ir/describe.hpp"
#include "ir/specialised.hpp"
#include "lower/nodes.hpp"
#include "lower/steps/rewrite.hpp"

namespace holdfast::detail::lower {

namespace {

/// Puts the pointers that come after a kernel's own arguments where its code has them. The driver
/// takes no more arguments than the code has.
void put_fields(const code::Kernel& kernel, void* const* arguments) {
  void* const* next = arguments + kernel.own_parameters();
  for (const auto& [parameter, offset, has_bias] : kernel.fields) {
    std::uint64_t address = 0, bias = 0;
    std::memcpy(&address, *next++, sizeof address);
    if (has_bias) std::memcpy(&bias, *next++, sizeof bias);
    address += bias;
    std::memcpy(static_cast<std::byte*>(arguments[parameter]) + offset, &address, sizeof address);
  }
}

}  // namespace

std::byte* kernel_address(const Writer& out, Id node, const ir::View& view) {
  const ir::Place place = out.state().place(view);
  if (place.kernels_reach) return place.address;
  core::fail(out.recording().operation(node).where, describe_node(out.recording(), node),
             " cannot reach ", describe(out.recording(), view),
             place.is_pageable()
                 ? ": that memory is pageable; use a host buffer or HostMemory::allocate"
                 : ": that memory belongs to another GPU or context");
}

void write(Writer& out, Id node, const ir::KernelLaunch& launch) {
  const ir::Recording& recording = out.recording();
  const ir::Operation& operation = recording.operation(node);
  Functions& functions = out.environment().functions;
  const bool chained = out.step().chained && out.step().is<ir::Step::Single>();
  const bool enabled = out.is_enabled(node);
  if (launch.extras && !enabled) return;  // for the sake of its edges, this lowers again
  ir::Geometry shape = launch.shape.now(*launch.kernel, operation.in(recording), out.state());
  if (const ir::LoneCall* call = out.step().call.get(); call != nullptr && holds(out, *call)) {
    // What CUDA refuses plainly is refused.
    if (!shape.empty())
      functions.get(*launch.kernel, rewrite::Prologue::none, shape, operation.where);
    put_slots(out, out.arguments(), call->slots);
    if (write_specialised(out, shape)) return;
  }
  ArgumentPack& arguments = out.arguments();

  // CUDA refuses an empty grid, and does not say what a disabled node does to a programmatic edge.
  if (chained && (shape.empty() || !enabled)) {
    return out.chained_kernel(functions.get(compile::Builtin::nothing, out.prologue()), {});
  }
  if (shape.empty()) {
    shape = {.grid = shape.cluster, .cluster = shape.cluster, .cooperative = shape.cooperative};
    return out.kernel(functions.get(compile::Builtin::nothing), shape, false);
  }

  const auto& parameters = launch.kernel->parameters;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (const auto* view = std::get_if<ir::View>(&operation.operands[i])) {
      arguments.put(kernel_address(out, node, *view));
    } else {
      const Type& type = parameters[i].type;
      ir::store(out.evaluate(operation.operands[i]), type, arguments.add(type.size),
                operation.where, [&] { return ir::argument_text(*launch.kernel, i); });
    }
  }
  put_fields(*launch.kernel, arguments.pointers());
  const cuda::Function& function = functions.get(
      *launch.kernel, chained ? out.prologue() : rewrite::Prologue::none, shape, operation.where);
  // Only now is the cluster known of a kernel that others loaded.
  for (std::size_t axis = 0; shape.covers && axis < 3; ++axis) {
    const auto blocks = gsl::narrow<std::size_t>(std::max(1, function.required_cluster.at(axis)));
    shape.grid.at(axis) = gsl::narrow<unsigned>(core::round_up(shape.grid.at(axis), blocks));
  }
  for (std::size_t axis = 0; launch.kernel->rules.grid_counts_clusters && axis < 3; ++axis)
    shape.grid.at(axis) /=
        launch.kernel->rules.cluster.value_or(ir::Geometry::Triple{1, 1, 1}).at(axis);
  const Monitor* const monitor = out.environment().lasting.monitor.get();
  if (const ir::Guard* guard = monitor != nullptr ? monitor->guard_of(node) : nullptr) {
    monitor->put_table(arguments, node, out.state());
    return out.kernel(
        functions.get(*guard->code->kernel, rewrite::Prologue::none, shape, operation.where), shape,
        enabled);
  }
  if (launch.extras) return out.imported_kernel(function, shape, *launch.extras);
  chained ? out.chained_kernel(out.late_or(function, shape), shape)
          : out.kernel(function, shape, enabled);
}

}  // namespace holdfast::detail::lower
