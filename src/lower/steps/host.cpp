#include "ir/describe.hpp"
#include "lower/host_step.hpp"
#include "lower/nodes.hpp"

namespace holdfast::detail::lower {

namespace {

/// Whether only host steps come after this one.
bool is_last(const Writer& out) {
  const ir::Schedule& steps = out.environment().plan.schedules[0];
  std::vector<bool>& holds_up_gpu = out.environment().holds_up_gpu;
  if (holds_up_gpu.empty()) {
    holds_up_gpu.resize(steps.size());
    for (std::size_t i = steps.size(); i-- > 0;) {
      const bool needs_gpu =
          !steps[i].members.empty() &&
          out.recording().operation(steps[i].members[0]).traits().work != ir::Work::calls_host;
      if (!needs_gpu && !holds_up_gpu[i]) continue;
      for (const Id earlier : steps[i].after) holds_up_gpu[earlier] = true;
    }
  }
  return !holds_up_gpu[static_cast<std::size_t>(&out.step() - steps.data())];
}

}  // namespace

void write(Writer& out, Id, const ir::HostCall&) {
  write(out, ir::Step::Callbacks{.polled = false});
}

void write(Writer& out, const ir::Step::Callbacks& form) {
  const ir::Recording& recording = out.recording();
  // CUDA cannot disable a host node, so a disabled closure is left out of the step.
  std::vector<HostStep::Call> calls;
  for (const Id node : out.step().members) {
    if (!out.is_enabled(node)) continue;
    const ir::Operation& operation = recording.operation(node);
    const std::string name = path(recording, recording.nodes[node]);
    calls.push_back({&operation.means<ir::Callback>()->closure,
                     ir::arguments_for(recording, out.state(), operation.operands),
                     name.empty() ? "host" : name,
                     out.request().purpose != Purpose::frozen && is_last(out) &&
                         recording.nodes[node].declared.empty()});
  }
  const Request& request = out.request();
  const auto step =
      std::make_shared<HostStep>(std::move(calls), request.failures, request.next_launch);
  out.keep(step);

  if (form.polled && request.poller != nullptr) {
    out.arguments().put(request.poller->mailbox(out.step()), step.get());
    return out.chained_kernel(
        out.environment().functions.get(compile::Builtin::call_host, out.prologue()), {});
  }
  const cudaHostNodeParams parameters{&HostStep::run, step.get()};
  out.node<cudaGraphAddHostNode, cudaGraphExecHostNodeSetParams>(cudaGraphNodeTypeHost,
                                                                 &parameters);
}

}  // namespace holdfast::detail::lower
