#include "lower/nodes.hpp"
#include "plan/describe.hpp"

namespace holdfast::lower {

std::byte* kernel_address(const Writer& out, Id node, const plan::View& view) {
  const plan::Place place = out.state().place(view);
  if (place.kernels_reach) return place.address;
  core::fail(out.recording().operation(node).where, describe_node(out.recording(), node),
             " cannot reach ", describe(out.recording(), view),
             ": that memory belongs to another GPU or context");
}

void write_kernel(Writer& out, Id node) {
  const plan::Recording& recording = out.recording();
  const plan::Operation& operation = recording.operation(node);
  Functions& functions = out.workshop().functions;
  const bool chained = out.step().chained;
  const bool enabled = out.is_enabled(node);
  plan::Geometry shape = plan::geometry(recording, out.state(), operation);
  ArgumentPack& arguments = out.arguments();

  // CUDA refuses an empty grid, and does not say what a disabled node does to a programmatic edge.
  if (chained && (shape.empty() || !enabled)) {
    return out.chained_kernel(functions.get(jit::Builtin::nothing, out.prologue()), {});
  }
  if (shape.empty()) {
    shape = {.grid = shape.cluster, .cluster = shape.cluster, .cooperative = shape.cooperative};
    return out.kernel(functions.get(jit::Builtin::nothing), shape, false);
  }

  const auto& parameters = operation.as<plan::KernelLaunch>()->kernel->parameters;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (const auto* view = std::get_if<plan::View>(&operation.operands[i])) {
      arguments.put(kernel_address(out, node, *view));
    } else {
      const Type& type = parameters[i].type;
      plan::store(recording, operation, i, out.evaluate(operation.operands[i]), type,
                  arguments.add(type.size));
    }
  }
  const cuda::Function& function = functions.get(operation, out.prologue(), shape);
  chained ? out.chained_kernel(function, shape) : out.kernel(function, shape, enabled);
}

}  // namespace holdfast::lower
