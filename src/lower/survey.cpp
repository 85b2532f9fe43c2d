#include "lower/survey.hpp"

#include <array>
#include <atomic>
#include <map>
#include <vector>

#include "cuda/driver.hpp"
#include "cuda/versions.hpp"

namespace holdfast::detail::lower {
namespace {

constexpr std::array kernel_attributes{cudaLaunchAttributeAccessPolicyWindow,
                                       cudaLaunchAttributeCooperative,
                                       cudaLaunchAttributeClusterDimension,
                                       cudaLaunchAttributeClusterSchedulingPolicyPreference,
                                       cudaLaunchAttributePriority,
                                       cudaLaunchAttributeMemSyncDomainMap,
                                       cudaLaunchAttributeMemSyncDomain,
                                       cudaLaunchAttributePreferredClusterDimension,
                                       cudaLaunchAttributeDeviceUpdatableKernelNode,
                                       cudaLaunchAttributePreferredSharedMemoryCarveout};

bool is_pageable(const void* address) {
  return address != nullptr && cuda::allocation_at(address) == 0;
}

class Surveyor {
 public:
  Survey of(cudaGraph_t graph) && {
    add_graph(graph);
    result_.signature = std::hash<std::string>{}(facts_);
    return result_;
  }

 private:
  template <class... T>
  void note(const T&... values) {
    (facts_.append(reinterpret_cast<const char*>(&values), sizeof(T)), ...);
  }

  /// Makes the signature differ from every other.
  void note_unknown() {
    static std::atomic<std::uint64_t> unknowns{0};
    note(++unknowns);
  }

  void add_graph(cudaGraph_t graph) {
    std::size_t count = 0;
    cuda::call<cudaGraphGetNodes>(graph, nullptr, &count);
    note(count);
    if (count == 0) return;
    result_.is_empty = false;
    std::vector<cudaGraphNode_t> nodes(count);
    cuda::call<cudaGraphGetNodes>(graph, nodes.data(), &count);
    std::map<cudaGraphNode_t, std::size_t> numbers;
    for (cudaGraphNode_t node : nodes) {
      numbers.emplace(node, numbers.size());
      add_node(node);
    }

    cuda::call<cuda::graph_get_edges>(graph, nullptr, nullptr, nullptr, &count);
    if (count == 0) return;
    std::vector<cudaGraphNode_t> from(count);
    std::vector<cudaGraphNode_t> to(count);
    std::vector<cudaGraphEdgeData> edges(count);
    cuda::call<cuda::graph_get_edges>(graph, from.data(), to.data(), edges.data(), &count);
    for (std::size_t i = 0; i < count; ++i) note(numbers.at(from[i]), numbers.at(to[i]), edges[i]);
  }

  void add_node(cudaGraphNode_t node) {
    cudaGraphNodeType type{};
    // Some drivers answer for a conditional node with an error.
    if (cuda::quietly<cudaGraphNodeGetType>(node, &type) != cudaSuccess)
      type = cudaGraphNodeTypeConditional;
    note(type);
    switch (type) {
      case cudaGraphNodeTypeKernel:
        return add_kernel(node);
      case cudaGraphNodeTypeMemcpy:
        return add_copy(node);
      case cudaGraphNodeTypeEventRecord:
        return add_event<cudaGraphEventRecordNodeGetEvent>(node);
      case cudaGraphNodeTypeWaitEvent:
        return add_event<cudaGraphEventWaitNodeGetEvent>(node);
      case cudaGraphNodeTypeGraph: {
        cudaGraph_t child = nullptr;
        cuda::call<cudaGraphChildGraphNodeGetGraph>(node, &child);
        return add_graph(child);
      }
      case cudaGraphNodeTypeHost:
        result_.unfit_for_body = "a host node";
        return;
      case cudaGraphNodeTypeMemAlloc:
      case cudaGraphNodeTypeMemFree:
        result_.allocates = true;
        return;
      case cudaGraphNodeTypeConditional:
        result_.has_conditional = true;
        return;
      case cudaGraphNodeTypeMemset:
      case cudaGraphNodeTypeEmpty:
        return;
      default:
        result_.unfit_for_body = "a node that is no kernel, copy or fill";
        return note_unknown();
    }
  }

  void add_kernel(cudaGraphNode_t node) {
    for (const cudaLaunchAttributeID attribute : kernel_attributes) {
      cudaKernelNodeAttrValue value{};
      note(cuda::quietly<cudaGraphKernelNodeGetAttribute>(node, attribute, &value));
      note(value);
    }
    // A cluster size that is compiled into the kernel is no attribute of its node.
    const cuda::Driver& cu = cuda::driver();
    CUDA_KERNEL_NODE_PARAMS kernel{};
    if (cu.get_kernel_node(node, &kernel) != CUDA_SUCCESS) return note_unknown();
    for (const auto side :
         {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
          CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH}) {
      int blocks = 0;
      cu.get_function_attribute(&blocks, side, kernel.func) == CUDA_SUCCESS ? note(blocks)
                                                                            : note_unknown();
    }
  }

  void add_copy(cudaGraphNode_t node) {
    cudaMemcpy3DParms copy{};
    if (cuda::quietly<cudaGraphMemcpyNodeGetParams>(node, &copy) != cudaSuccess)
      return note_unknown();
    const bool pageable = is_pageable(copy.srcPtr.ptr) || is_pageable(copy.dstPtr.ptr);
    if (pageable) result_.unfit_for_body = "a copy of pageable memory";
    note(pageable);
  }

  template <auto Get>
  void add_event(cudaGraphNode_t node) {
    cudaEvent_t event = nullptr;
    cuda::call<Get>(node, &event);
    note(reinterpret_cast<std::uintptr_t>(event));
    result_.unfit_for_body = "an event node";
  }

  Survey result_;
  std::string facts_;
};

}  // namespace

Survey survey(cudaGraph_t graph) { return Surveyor().of(graph); }

}  // namespace holdfast::detail::lower
