#include "cuda/shared_event.hpp"
#include "lower/nodes.hpp"

namespace holdfast::detail::lower {

void write(Writer& out, Id node, const ir::EventUse& use) {
  if (!out.is_enabled(node)) return;  // CUDA cannot disable these, so this lowers again
  use.records ? out.node<cudaGraphAddEventRecordNode, cudaGraphExecEventRecordNodeSetEvent>(
                    cudaGraphNodeTypeEventRecord, use.event->get())
              : out.node<cudaGraphAddEventWaitNode, cudaGraphExecEventWaitNodeSetEvent>(
                    cudaGraphNodeTypeWaitEvent, use.event->get());
}

}  // namespace holdfast::detail::lower
