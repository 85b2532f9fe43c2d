// Each construct is a kernel that sets a conditional handle, then a conditional node. A loop's body
// ends in another such kernel. Setting the handle on every entry is what lets loops nest.
#include <gsl/narrow>

#include "cuda/versions.hpp"
#include "lower/nodes.hpp"

namespace holdfast::detail::lower {
namespace {

using Form = ir::Control::Form;
using compile::Builtin;

template <class... Arguments>
void steer(Writer& out, Builtin kernel, const Arguments&... arguments) {
  out.arguments().put(out.condition(), arguments...);
  out.kernel(out.environment().functions.get(kernel), {});
}

template <class Finish>
void write_bodies(Writer& out, cudaGraphConditionalNodeType type, std::span<const ir::Body> bodies,
                  const Finish& finish) {
  cudaGraphNodeParams parameters{};
  parameters.type = cudaGraphNodeTypeConditional;
  parameters.conditional = {};
  parameters.conditional.handle = out.condition();
  parameters.conditional.type = type;
  parameters.conditional.size = gsl::narrow<unsigned>(bodies.size());
  out.node(
      cudaGraphNodeTypeConditional, 0,
      [&](cudaGraphNode_t* added, cudaGraph_t graph, const cudaGraphNode_t* after,
          std::size_t count) {
        cuda::call<cuda::graph_add_node>(added, graph, after, nullptr, count, &parameters);
      },
      [](auto...) { return cudaSuccess; });
  for (std::size_t i = 0; i < bodies.size(); ++i) {
    out.body(bodies[i].scope, out.is_adding() ? parameters.conditional.phGraph_out[i] : nullptr,
             finish);
  }
}

template <class Test>
void write_loop(Writer& out, const std::vector<ir::Body>& bodies, const Test& test) {
  write_bodies(out, cudaGraphCondTypeWhile, bodies, [&] {
    // Beside other execs' loops, a body of one kernel can be launched again while it is still
    // active, and the GPU then faults.
    if (!out.has_work(bodies[0].scope))
      out.kernel(out.environment().functions.get(Builtin::nothing), {});
    test();
  });
}

}  // namespace

std::uint64_t rounds_of(const Writer& out, Id node) {
  const ir::Operation& operation = out.recording().operation(node);
  return out.is_enabled(node)
             ? ir::count_of(out.evaluate(operation.operands[1]), "repeat's count", operation.where)
             : 0;
}

void write_rounds(Writer& out, Id node, std::uint64_t rounds, const std::function<void()>& body) {
  const std::array<ir::Body, 1> no_scope{};
  const std::byte* const counter =
      kernel_address(out, node, out.recording().operation(node).view(0));
  out.note_conditional();
  steer(out, Builtin::start_count, counter, rounds);
  write_bodies(out, cudaGraphCondTypeWhile, no_scope, [&] {
    body();
    steer(out, Builtin::count_down, counter);
  });
}

void write(Writer& out, Id node, const ir::Control& control) {
  const ir::Operation& operation = out.recording().operation(node);
  const std::vector<ir::Body>& bodies = operation.bodies;
  if (bodies.empty()) return;
  out.note_conditional();
  const bool enabled = out.is_enabled(node);
  const std::byte* const subject = kernel_address(out, node, operation.view(0));
  const std::byte* const flag = enabled ? subject : nullptr;
  const Type& type = out.recording().element(operation.view(0));
  const auto size = gsl::narrow<unsigned>(type.size);
  const auto count = gsl::narrow<unsigned>(bodies.size());

  switch (control.form) {
    case Form::branch:  // as a switch, so that a disabled one can take neither way
      steer(out, Builtin::test, flag, size, 0U, 1U, count);
      return write_bodies(out, cudaGraphCondTypeSwitch, bodies, [] {});
    case Form::switch_on:
      steer(out, Builtin::choose, flag, size, type.kind == Kind::signed_integer, count);
      return write_bodies(out, cudaGraphCondTypeSwitch, bodies, [] {});
    case Form::while_loop: {
      const auto test = [&] { steer(out, Builtin::test, flag, size, 1U, 0U, 0U); };
      test();
      return write_loop(out, bodies, test);
    }
    case Form::repeat:
      steer(out, Builtin::start_count, subject, rounds_of(out, node));
      return write_loop(out, bodies, [&] { steer(out, Builtin::count_down, subject); });
  }
}

}  // namespace holdfast::detail::lower
