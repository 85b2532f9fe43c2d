#include "cuda/priority.hpp"

#include <algorithm>
#include <vector>

namespace holdfast::detail::cuda {

void set_priority(cudaGraphNode_t kernel, int priority) {
  int latest = 0;
  int soonest = 0;
  call<cudaDeviceGetStreamPriorityRange>(&latest, &soonest);
  cudaKernelNodeAttrValue value{};
  value.priority = std::clamp(priority, soonest, latest);
  call<cudaGraphKernelNodeSetAttribute>(kernel, cudaLaunchAttributePriority, &value);
}

void set_priority(cudaGraph_t graph, int priority) {
  std::size_t count = 0;
  call<cudaGraphGetNodes>(graph, nullptr, &count);
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0) call<cudaGraphGetNodes>(graph, nodes.data(), &count);
  for (cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type{};
    call<cudaGraphNodeGetType>(node, &type);
    if (type == cudaGraphNodeTypeKernel) set_priority(node, priority);
    if (type != cudaGraphNodeTypeGraph) continue;
    cudaGraph_t child = nullptr;
    call<cudaGraphChildGraphNodeGetGraph>(node, &child);
    set_priority(child, priority);
  }
}

}  // namespace holdfast::detail::cuda
