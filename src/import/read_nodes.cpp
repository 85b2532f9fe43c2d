#include "import/read_nodes.hpp"

#include <utility>

#include "cuda/call.hpp"

namespace holdfast::detail::import {
namespace {

using After = std::span<const cudaGraphNode_t>;
using Addresses = std::span<std::byte* const>;

Address number_of(const void* address) { return reinterpret_cast<Address>(address); }

cudaGraphNode_t add_node(cudaGraph_t graph, After after, CUgraphNodeParams parameters) {
  cudaGraphNode_t node = nullptr;
  cuda::check(
      cuda::driver().add_node(&node, graph, after.data(), nullptr, after.size(), &parameters),
      "cuGraphAddNode");
  return node;
}

CUcontext current_context() {
  CUcontext context = nullptr;
  cuda::check(cuda::driver().get_context(&context), "cuCtxGetCurrent");
  return context;
}

/// One end of a copy. Its position is moved into its address, unless it is an array.
struct CopyEnd {
  CUmemorytype& type;
  CUdeviceptr& device;
  const void* host;
  std::size_t &x, &y, &z;
  std::size_t pitch, height;

  std::optional<RawOther::Span> take(const CUDA_MEMCPY3D& copy, bool writes) const {
    if (type == CU_MEMORYTYPE_ARRAY) return std::nullopt;
    const Address start = type == CU_MEMORYTYPE_HOST ? number_of(host) : device;
    const Address begin =
        start + std::exchange(x, 0) + (std::exchange(y, 0) + std::exchange(z, 0) * height) * pitch;
    type = CU_MEMORYTYPE_UNIFIED;
    return {
        {begin, ((copy.Depth - 1) * height + copy.Height - 1) * pitch + copy.WidthInBytes, writes}};
  }
};

RawNode read_copy(cudaGraphNode_t node) {
  CUDA_MEMCPY3D copy{};  // NOLINT(bugprone-invalid-enum-default-initialization)
  cuda::check(cuda::driver().get_copy_node(node, &copy), "cuGraphMemcpyNodeGetParams");
  const auto to = CopyEnd{copy.dstMemoryType, copy.dstDevice, copy.dstHost,  copy.dstXInBytes,
                          copy.dstY,          copy.dstZ,      copy.dstPitch, copy.dstHeight}
                      .take(copy, true);
  const auto from = CopyEnd{copy.srcMemoryType, copy.srcDevice, copy.srcHost,  copy.srcXInBytes,
                            copy.srcY,          copy.srcZ,      copy.srcPitch, copy.srcHeight}
                        .take(copy, false);
  if (to && from && copy.Depth == 1)
    return {RawCopy{
        to->begin, from->begin, {copy.WidthInBytes, copy.Height, copy.dstPitch, copy.srcPitch}}};
  RawOther other{{"copy_3d", [=](cudaGraph_t graph, After after, Addresses addresses) {
                    CUgraphNodeParams parameters{};
                    parameters.type = CU_GRAPH_NODE_TYPE_MEMCPY;
                    parameters.memcpy.copyCtx = current_context();
                    CUDA_MEMCPY3D& moved = parameters.memcpy.copyParams = copy;
                    if (to) moved.dstDevice = number_of(addresses.front());
                    if (from) moved.srcDevice = number_of(addresses.back());
                    return add_node(graph, after, parameters);
                  }}};
  if (to) other.spans.push_back(*to);
  if (from) other.spans.push_back(*from);
  return {std::move(other)};
}

RawNode read_fill(cudaGraphNode_t node) {
  cudaMemsetParams fill{};
  cuda::call<cudaGraphMemsetNodeGetParams>(node, &fill);
  const std::size_t row = fill.width * fill.elementSize;
  if (fill.height == 1 || fill.pitch == row)
    return {RawFill{number_of(fill.dst), fill.width * fill.height, fill.elementSize, fill.value}};
  const auto add = [fill](cudaGraph_t graph, After after, Addresses addresses) {
    cudaMemsetParams moved = fill;
    moved.dst = addresses[0];
    cudaGraphNode_t added = nullptr;
    cuda::call<cudaGraphAddMemsetNode>(&added, graph, after.data(), after.size(), &moved);
    return added;
  };
  RawOther other{{"fill_2d", add}};
  other.spans.push_back({number_of(fill.dst), (fill.height - 1) * fill.pitch + row, true});
  return {std::move(other)};
}

template <auto Get, auto Add>
RawNode read_event(cudaGraphNode_t node, const char* name) {
  cudaEvent_t event = nullptr;
  cuda::call<Get>(node, &event);
  return {RawOther{{name, [event](cudaGraph_t graph, After after, Addresses) {
                      cudaGraphNode_t added = nullptr;
                      cuda::call<Add>(&added, graph, after.data(), after.size(), event);
                      return added;
                    }}}};
}

template <class Parameters, auto Get, auto Add>
RawNode read_semaphores(cudaGraphNode_t node, const char* name) {
  Parameters given{};
  cuda::call<Get>(node, &given);
  return {RawOther{
      {name, [semaphores = std::vector(given.extSemArray, given.extSemArray + given.numExtSems),
              uses = std::vector(given.paramsArray, given.paramsArray + given.numExtSems)](
                 cudaGraph_t graph, After after, Addresses) {
         const Parameters own{const_cast<cudaExternalSemaphore_t*>(semaphores.data()), uses.data(),
                              static_cast<unsigned>(uses.size())};
         cudaGraphNode_t added = nullptr;
         cuda::call<Add>(&added, graph, after.data(), after.size(), &own);
         return added;
       }}}};
}

/// A wait and a write have their addresses in the same place. Null for a barrier or a flush.
CUdeviceptr* address_in(CUstreamBatchMemOpParams& one) {
  const bool has_one = one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 ||
                       one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64 ||
                       one.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 ||
                       one.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64;
  return has_one ? &one.writeValue.address : nullptr;
}

RawNode read_batch(cudaGraphNode_t node) {
  CUDA_BATCH_MEM_OP_NODE_PARAMS batch{};
  cuda::check(cuda::driver().get_batch_node(node, &batch), "cuGraphBatchMemOpNodeGetParams");
  std::vector operations(batch.paramArray, batch.paramArray + batch.count);
  RawOther other{{"memory_operations", [=](cudaGraph_t graph, After after, Addresses addresses) {
                    std::vector moved = operations;
                    for (std::size_t next = 0; CUstreamBatchMemOpParams & one : moved) {
                      if (CUdeviceptr* address = address_in(one))
                        *address = number_of(addresses[next++]);
                    }
                    CUgraphNodeParams parameters{};
                    parameters.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
                    parameters.memOp = {batch.ctx, batch.count, moved.data(), batch.flags};
                    return add_node(graph, after, parameters);
                  }}};
  for (CUstreamBatchMemOpParams& one : operations) {
    if (const CUdeviceptr* address = address_in(one))
      other.spans.push_back({*address, sizeof(std::uint32_t), false});
  }
  return {std::move(other)};
}

template <class T>
T attribute_at(Address address, CUpointer_attribute which) {
  T value{};
  cuda::driver().get_pointer_attribute(&value, which, address);
  return value;
}

}  // namespace

std::optional<RawNode> read_plain_node(cudaGraphNode_t node, CUgraphNodeType type) {
  switch (type) {
    case CU_GRAPH_NODE_TYPE_EMPTY:
      return RawNode{};
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return read_copy(node);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return read_fill(node);
    case CU_GRAPH_NODE_TYPE_HOST: {
      cudaHostNodeParams call{};
      cuda::call<cudaGraphHostNodeGetParams>(node, &call);
      return RawNode{RawHostCall{call.fn, call.userData}};
    }
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return read_event<cudaGraphEventRecordNodeGetEvent, cudaGraphAddEventRecordNode>(node,
                                                                                       "record");
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return read_event<cudaGraphEventWaitNodeGetEvent, cudaGraphAddEventWaitNode>(node,
                                                                                   "wait_for");
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
      return read_semaphores<cudaExternalSemaphoreSignalNodeParams,
                             cudaGraphExternalSemaphoresSignalNodeGetParams,
                             cudaGraphAddExternalSemaphoresSignalNode>(node, "signal_semaphores");
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      return read_semaphores<cudaExternalSemaphoreWaitNodeParams,
                             cudaGraphExternalSemaphoresWaitNodeGetParams,
                             cudaGraphAddExternalSemaphoresWaitNode>(node, "wait_for_semaphores");
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return read_batch(node);
    default:
      return std::nullopt;
  }
}

std::optional<Mapping> mapping_at(Address address) {
  Mapping found{.allocation =
                    attribute_at<unsigned long long>(address, CU_POINTER_ATTRIBUTE_BUFFER_ID)};
  if (found.allocation == 0) return std::nullopt;
  // For memory that is mapped piece by piece, these give all that was reserved.
  found.begin = attribute_at<CUdeviceptr>(address, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
  found.bytes = attribute_at<std::size_t>(address, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
  if (attribute_at<unsigned>(address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == CU_MEMORYTYPE_HOST)
    found.space = Space::host;
  // No call says that it is a module's variable, but it is none of these, and constants are small.
  constexpr std::size_t most_constant = 64U << 10U;
  found.may_be_variable =
      found.space == Space::device && found.bytes <= most_constant &&
      attribute_at<unsigned>(address, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE) == 0 &&
      attribute_at<unsigned>(address, CU_POINTER_ATTRIBUTE_IS_MANAGED) == 0 &&
      attribute_at<CUmemoryPool>(address, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE) == nullptr;
  return found;
}

}  // namespace holdfast::detail::import
