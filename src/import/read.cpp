#include "import/read.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <bit>

#include "cuda/foreign.hpp"
#include "cuda/versions.hpp"
#include "import/read_nodes.hpp"
#include "lifetime/release.hpp"

namespace holdfast::detail::import {
namespace {

/// As far as any driver is likely to number them.
constexpr int last_attribute = 32;

bool is_zero(const auto& value) {
  return std::ranges::all_of(std::as_bytes(std::span(&value, 1)),
                             [](std::byte one) { return one == std::byte{}; });
}

/// What a kernel has without asking.
bool is_usual(const cudaLaunchAttribute& attribute) {
  const cudaLaunchAttributeValue& value = attribute.val;
  return is_zero(value) ||
         (attribute.id == cudaLaunchAttributeClusterSchedulingPolicyPreference &&
          value.clusterSchedulingPolicyPreference == cudaClusterSchedulingPolicySpread) ||
         (attribute.id == cudaLaunchAttributeMemSyncDomainMap &&
          value.memSyncDomainMap.default_ == 0 && value.memSyncDomainMap.remote == 1);
}

/// They come one by one, or in a buffer.
std::vector<std::string> arguments_in(const CUDA_KERNEL_NODE_PARAMS& node, CUfunction function) {
  std::string buffer;
  const char* start = nullptr;
  std::size_t size = 0;
  for (void* const* extra = node.extra; extra != nullptr && *extra != CU_LAUNCH_PARAM_END;
       extra += 2) {
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) start = static_cast<const char*>(extra[1]);
    if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *static_cast<const std::size_t*>(extra[1]);
  }
  if (start != nullptr) buffer.assign(start, size);
  std::vector<std::string> arguments;
  for (std::size_t offset = 0; cuda::driver().get_function_parameter(
                                   function, arguments.size(), &offset, &size) == CUDA_SUCCESS;) {
    buffer.resize(std::max(buffer.size(), offset + size));
    arguments.emplace_back(node.kernelParams != nullptr
                               ? static_cast<const char*>(node.kernelParams[arguments.size()])
                               : &buffer[offset],
                           size);
  }
  return arguments;
}

class Reader {
 public:
  Reader(RawGraph& out, const Hints& hints) : out_(out), hints_(hints) {}

  void read(cudaGraph_t graph) && {
    add_graph(graph, ir::none);
    if (!allocated_.empty()) give_up("it allocates memory that it does not free");
  }

 private:
  /// A child graph is many nodes.
  struct Ends {
    Id first;
    Id last;
  };

  Id add(RawNode node) {
    out_.nodes.push_back(std::move(node));
    return gsl::narrow<Id>(out_.nodes.size() - 1);
  }

  RawNode give_up(std::string_view why) {
    if (out_.problem.empty()) out_.problem = why;
    return {};
  }

  /// Returns the last node of each of its nodes.
  std::vector<Id> add_graph(cudaGraph_t graph, Id start) {
    std::size_t count = 0;
    cuda::call<cudaGraphGetNodes>(graph, nullptr, &count);
    std::vector<cudaGraphNode_t> nodes(count);
    if (count > 0) cuda::call<cudaGraphGetNodes>(graph, nodes.data(), &count);
    std::unordered_map<cudaGraphNode_t, Ends> ends;
    std::vector<Id> all;
    for (cudaGraphNode_t node : nodes) all.push_back((ends[node] = add_node(node)).last);

    cuda::call<cuda::graph_get_edges>(graph, nullptr, nullptr, nullptr, &count);
    std::vector<cudaGraphNode_t> from(count), to(count);
    std::vector<cudaGraphEdgeData> edges(count);
    if (count > 0)
      cuda::call<cuda::graph_get_edges>(graph, from.data(), to.data(), edges.data(), &count);
    for (std::size_t i = 0; i < count; ++i) {
      RawNode& later = out_.nodes[ends.at(to[i]).first];
      later.after.push_back(ends.at(from[i]).last);
      if (auto* kernel = std::get_if<RawKernel>(&later.is))
        kernel->extras.edge =
            later.after.size() == 1 && !is_zero(edges[i]) ? std::optional(edges[i]) : std::nullopt;
    }
    for (cudaGraphNode_t node : nodes) {
      std::vector<Id>& after = out_.nodes[ends.at(node).first].after;
      if (start != ir::none && after.empty()) after = {start};
    }
    return all;
  }

  Ends add_node(cudaGraphNode_t node) {
    CUgraphNodeType type{};
    cuda::check(cuda::driver().get_node_type(node, &type), "cuGraphNodeGetType");
    if (type != CU_GRAPH_NODE_TYPE_GRAPH) {
      const Id only = add(read_node(node, type));
      return {only, only};
    }
    cudaGraph_t child = nullptr;
    cuda::call<cudaGraphChildGraphNodeGetGraph>(node, &child);
    const Id start = add({});
    std::vector<Id> inside = add_graph(child, start);
    inside.push_back(start);
    return {start, add({.is = RawEmpty{}, .after = std::move(inside)})};
  }

  RawNode read_node(cudaGraphNode_t node, CUgraphNodeType type) {
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) return read_kernel(node);
    if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
      return give_up("it has a branch or a loop, whose body CUDA does not show");
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      cudaMemAllocNodeParams allocation{};
      cuda::call<cudaGraphMemAllocNodeGetParams>(node, &allocation);
      allocated_.insert(allocation.dptr);
      return {RawAllocation{reinterpret_cast<Address>(allocation.dptr), allocation.bytesize}};
    }
    if (type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
      void* address = nullptr;
      cuda::call<cudaGraphMemFreeNodeGetParams>(node, static_cast<void*>(&address));
      return allocated_.erase(address) > 0 ? RawNode{}
                                           : give_up("it frees memory that it did not allocate");
    }
    std::optional<RawNode> plain = read_plain_node(node, type);
    return plain ? std::move(*plain) : give_up("it has a kind of node that Holdfast does not know");
  }

  code::KernelPointer kernel_for(cudaGraphNode_t node, CUfunction function, CUkernel handle) {
    code::KernelPointer& known = kernels_[function];
    if (known) return known;
    code::Kernel kernel = cuda::describe_loaded(function, handle);
    if (hints_.complete) hints_.complete(kernel, function, handle);
    if (!kernel.owner) {
      const void* const stub = hints_.stub_of != nullptr ? hints_.stub_of(node, handle) : nullptr;
      compile::find_compiled_in(kernel, cuda::module_of(function, handle, stub),
                                context_->architecture());
    }
    return known = std::make_shared<const code::Kernel>(std::move(kernel));
  }

  RawNode read_kernel(cudaGraphNode_t node) {
    CUDA_KERNEL_NODE_PARAMS given{};
    cuda::check(cuda::driver().get_kernel_node(node, &given), "cuGraphKernelNodeGetParams");
    if (given.ctx != nullptr && given.ctx != context_->handle())
      return give_up("it has a kernel of another GPU or context");
    if (given.func == nullptr)
      cuda::check(cuda::driver().get_function(&given.func, given.kern), "cuKernelGetFunction");
    RawKernel kernel{kernel_for(node, given.func, given.kern),
                     {.grid = {given.gridDimX, given.gridDimY, given.gridDimZ},
                      .block = {given.blockDimX, given.blockDimY, given.blockDimZ},
                      .shared_bytes = given.sharedMemBytes},
                     arguments_in(given, given.func)};
    for (int id = 1; id <= last_attribute; ++id) {
      cudaLaunchAttribute attribute{};
      std::memcpy(&attribute.id, &id, sizeof id);
      if (cuda::quietly<cudaGraphKernelNodeGetAttribute>(node, attribute.id, &attribute.val) ==
              cudaSuccess &&
          !is_usual(attribute))
        take(kernel, attribute);
    }
    return {std::move(kernel)};
  }

  void take(RawKernel& kernel, const cudaLaunchAttribute& attribute) {
    const auto& [x, y, z] = attribute.val.clusterDim;
    if (attribute.id == cudaLaunchAttributePriority) {
      kernel.priority = attribute.val.priority;
    } else if (attribute.id == cudaLaunchAttributeCooperative) {
      kernel.shape.cooperative = true;
    } else if (attribute.id == cudaLaunchAttributeClusterDimension && x * y * z > 1) {
      kernel.shape.cluster = {x, y, z};
    } else if (attribute.id == cudaLaunchAttributeDeviceUpdatableKernelNode) {
      give_up("the GPU may change one of its nodes");
    } else {
      kernel.extras.attributes.push_back(attribute);
    }
  }

  RawGraph& out_;
  const Hints& hints_;
  cuda::ContextPointer context_ = cuda::Context::current();
  std::map<CUfunction, code::KernelPointer> kernels_;
  std::set<void*> allocated_;  // and not yet freed
};

struct WholeExec : cuda::Owned<cudaGraphExec_t, cudaGraphExecDestroy> {
  explicit WholeExec(cudaGraph_t graph) : Owned(cuda::Context::current()) {
    cuda::check(cuda::attempt<cudaGraphInstantiateWithFlags>(
                    out(), graph, 0ULL + cudaGraphInstantiateFlagAutoFreeOnLaunch),
                "this graph can only run as it is, and CUDA lets it have one exec at a time: "
                "cudaGraphInstantiate");
  }
};

}  // namespace

RawGraph read_graph(cudaGraph_t graph, std::shared_ptr<const cuda::Graph> owned,
                    const Hints& hints) {
  RawGraph raw{.mapping_at = &mapping_at};
  Reader(raw, hints).read(graph);
  // A clone shares the graph's user objects. CUDA refuses one for allocations and conditional
  // nodes.
  if (cudaGraph_t clone = nullptr;
      !owned && cuda::quietly<cudaGraphClone>(&clone, graph) == cudaSuccess)
    owned = std::make_shared<const cuda::Graph>(cuda::Context::current(), clone);
  raw.instantiate = [source = owned ? owned->get() : graph] {
    return [exec = lifetime::guarded(std::make_shared<const WholeExec>(source))](
               cudaStream_t stream) { cuda::call<cudaGraphLaunch>(exec->get(), stream); };
  };
  if (owned) raw.owner = lifetime::guarded(std::move(owned));
  return raw;
}

}  // namespace holdfast::detail::import
