#include "lower/host_step.hpp"
#include "lower/nodes.hpp"
#include "plan/describe.hpp"

namespace holdfast::lower {

void write_host(Writer& out) {
  const plan::Recording& recording = out.recording();
  // CUDA cannot disable a host node, so a disabled closure is left out of the step.
  std::vector<HostStep::Call> calls;
  for (const Id node : out.step().members) {
    if (!out.is_enabled(node)) continue;
    const plan::Operation& operation = recording.operation(node);
    const std::string name = path(recording, recording.nodes[node]);
    calls.push_back({operation.as<plan::HostCall>()->closure.get(),
                     plan::arguments_for(recording, out.state(), operation.operands),
                     name.empty() ? "host" : name});
  }
  const Occasion& occasion = out.occasion();
  const auto step =
      std::make_shared<HostStep>(std::move(calls), occasion.failures, occasion.next_launch);
  out.keep(step);

  if (out.step().polled && occasion.poller != nullptr) {
    out.arguments().put(occasion.poller->mailbox(out.step()), step.get());
    return out.chained_kernel(out.workshop().functions.get(jit::Builtin::call_host, out.prologue()),
                              {});
  }
  const cudaHostNodeParams parameters{&HostStep::run, step.get()};
  out.node<cudaGraphAddHostNode, cudaGraphExecHostNodeSetParams>(cudaGraphNodeTypeHost,
                                                                 &parameters);
}

}  // namespace holdfast::lower
