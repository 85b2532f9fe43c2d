#include "lower/writer.hpp"

#include <algorithm>
#include <bit>

#include "cuda/driver.hpp"
#include "cuda/priority.hpp"

namespace holdfast::detail::lower {
namespace {

template <class Parameters>
Parameters parameters_for(const cuda::Function& function, const ir::Geometry& shape,
                          ArgumentPack& arguments) {
  const bool is_function = function.is_of_one_context;
  return {.func = is_function ? static_cast<CUfunction>(function.handle) : nullptr,
          .gridDimX = shape.grid[0],
          .gridDimY = shape.grid[1],
          .gridDimZ = shape.grid[2],
          .blockDimX = shape.block[0],
          .blockDimY = shape.block[1],
          .blockDimZ = shape.block[2],
          .sharedMemBytes = shape.shared_bytes,
          .kernelParams = arguments.pointers(),
          .extra = nullptr,
          .kern = is_function ? nullptr : static_cast<CUkernel>(function.handle),
          .ctx = nullptr};
}

constexpr CUgraphEdgeData programmatic_edge{.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                            .to_port = 0,
                                            .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC,
                                            .reserved = {}};

// Through the driver, which is quicker than the runtime.
void add_kernel(cudaGraphNode_t* node, cudaGraph_t graph, std::span<const cudaGraphNode_t> after,
                const CUDA_KERNEL_NODE_PARAMS_v3& kernel, const CUgraphEdgeData* edge) {
  CUgraphNodeParams parameters{};
  parameters.type = CU_GRAPH_NODE_TYPE_KERNEL;
  parameters.kernel = kernel;
  cuda::check(cuda::is_due_to_fail() ? CUDA_ERROR_UNKNOWN
                                     : cuda::driver().add_node(node, graph, after.data(), edge,
                                                               after.size(), &parameters),
              "cuGraphAddNode");
}

void set_attributes(cudaGraphNode_t node, const ir::Geometry& shape) {
  cudaKernelNodeAttrValue value{};
  if (shape.cooperative) {
    value.cooperative = 1;
    cuda::call<cudaGraphKernelNodeSetAttribute>(node, cudaLaunchAttributeCooperative, &value);
  }
  if (ir::Geometry::volume(shape.cluster) > 1) {
    value.clusterDim = {shape.cluster[0], shape.cluster[1], shape.cluster[2]};
    cuda::call<cudaGraphKernelNodeSetAttribute>(node, cudaLaunchAttributeClusterDimension, &value);
  }
}

}  // namespace

cudaGraphNode_t add_lone_thread(cudaGraph_t graph, std::span<const cudaGraphNode_t> after,
                                const cuda::Function& function, ArgumentPack& arguments) {
  cudaGraphNode_t node = nullptr;
  add_kernel(&node, graph, after,
             parameters_for<CUDA_KERNEL_NODE_PARAMS_v3>(function, {}, arguments), nullptr);
  return node;
}

ArgumentPack& Writer::arguments() const {
  environment_.arguments.clear();
  return environment_.arguments;
}

cuda::Function Writer::late_or(const cuda::Function& function, const ir::Geometry& shape) const {
  if (!step().late) return function;
  cuda::Function late = environment_.functions.get(*step().late, rewrite::Prologue::none);
  late.waits = true;
  return can_stand_in(late, function, shape) ? late : function;
}

void Writer::write_kernel(const cuda::Function& function, const ir::Geometry& shape, bool enabled,
                          const CUgraphEdgeData* edge, const ir::LaunchExtras* extras) {
  if (!enabled && request_.purpose != Purpose::exec) return;
  ArgumentPack& arguments = environment_.arguments;
  node(
      cudaGraphNodeTypeKernel, fixed_part(function, shape, edge != nullptr),
      [&](cudaGraphNode_t* added, cudaGraph_t graph, const cudaGraphNode_t* after,
          std::size_t count) {
        add_kernel(added, graph, {after, count},
                   parameters_for<CUDA_KERNEL_NODE_PARAMS_v3>(function, shape, arguments), edge);
        set_attributes(*added, shape);
        for (std::size_t i = 0; extras != nullptr && i < extras->attributes.size(); ++i)
          cuda::call<cudaGraphKernelNodeSetAttribute>(*added, extras->attributes[i].id,
                                                      &extras->attributes[i].val);
        if (const std::optional<int> own = priority()) cuda::set_priority(*added, *own);
      },
      [&](auto... target) {
        const auto parameters = parameters_for<CUDA_KERNEL_NODE_PARAMS>(function, shape, arguments);
        return cuda::is_due_to_fail()
                   ? cudaErrorUnknown
                   : cuda::as_runtime(cuda::driver().set_kernel_node(target..., &parameters));
      });
  if (!refused_) enable_last(enabled);
}

void Writer::kernel(const cuda::Function& function, const ir::Geometry& shape, bool enabled) {
  // Its edges may be programmatic, and this kernel does not wait.
  if (!is_adding() && native_.is_chained_kernel) refuse_update();
  // So that `has_work` stays true of a body.
  if (!enabled && in_body())
    return write_kernel(environment_.functions.get(compile::Builtin::nothing), {}, true, nullptr);
  write_kernel(function, shape, enabled, nullptr);
}

void Writer::chained_kernel(const cuda::Function& function, const ir::Geometry& shape) {
  if (is_adding()) native_.is_chained_kernel = true;
  const bool programmatic = step().overlaps && function.waits && !native_.has_other_edges &&
                            request_.purpose != Purpose::profile &&
                            lowering_.steps_[index_.scope][step().after[0]].is_chained_kernel;
  write_kernel(function, shape, true, programmatic ? &programmatic_edge : nullptr);
}

void Writer::following_kernel(const cuda::Function& function, const ir::Geometry& shape) {
  const bool programmatic = !in_body() && environment_.context->architecture() >= 90 &&
                            request_.purpose != Purpose::profile;
  write_kernel(function, shape, true, programmatic ? &programmatic_edge : nullptr);
}

void Writer::imported_kernel(const cuda::Function& function, const ir::Geometry& shape,
                             const ir::LaunchExtras& extras) {
  const auto follows_its_leader = [&] {
    const Id before = step().after[0];
    return environment_.plan.schedules[index_.scope][before].members ==
               std::vector{step().members[0] - 1} &&
           !lowering_.steps_[index_.scope][before].nodes.empty();
  };
  const bool keeps_edge = extras.edge && step().after.size() == 1 && follows_its_leader() &&
                          !native_.has_other_edges && !in_body() &&
                          request_.purpose != Purpose::profile;
  const auto edge = std::bit_cast<CUgraphEdgeData>(extras.edge.value_or(cudaGraphEdgeData{}));
  write_kernel(function, shape, true, keeps_edge ? &edge : nullptr, &extras);
}

NativeStep::Node* Writer::next(cudaGraphNodeType type, std::uint64_t fixed) {
  NativeStep::Node* old = written_ < native_.nodes.size() ? &native_.nodes[written_++] : nullptr;
  refused_ = refused_ || old == nullptr || old->type != type || old->fixed != fixed;
  return refused_ ? nullptr : old;
}

void Writer::enable_last(bool enabled) {
  NativeStep::Node& node = is_adding() ? native_.nodes.back() : native_.nodes[written_ - 1];
  // A new node is disabled once the graph has been instantiated.
  if (std::exchange(node.enabled, enabled) == enabled || is_adding()) return;
  refused_ = cuda::attempt<cudaGraphNodeSetEnabled>(lowering_.exec(), node.handle,
                                                    enabled ? 1U : 0U) != cudaSuccess;
}

void Writer::note_conditional() {
  native_.has_conditional = true;
  auto& [end, is_capture] = lowering_.last_conditional_;
  if (is_adding() && !in_body() && end != nullptr && (is_capture || native_.is_capture) &&
      std::ranges::find(after_, end) == after_.end()) {
    after_.push_back(end);
  }
}

cudaGraphConditionalHandle Writer::condition() {
  if (!native_.condition && !is_adding()) {
    refuse_update();
    return 0;
  }
  if (!native_.condition) {
    cuda::call<cudaGraphConditionalHandleCreate>(&native_.condition.emplace(), graph_, 0U, 0U);
  }
  return *native_.condition;
}

bool Writer::has_work(Id scope) const {
  return std::ranges::any_of(lowering_.steps_[scope], [](const NativeStep& step) {
    // A child graph may be empty.
    return !step.nodes.empty() && step.nodes[0].type != cudaGraphNodeTypeGraph;
  });
}

cudaGraphNode_t Writer::finish_adding() {
  return !native_.nodes.empty() && after_.size() == 1 ? after_[0] : add_meeting();
}

cudaGraphNode_t Writer::add_meeting() {
  cudaGraphNode_t empty = nullptr;
  cuda::call<cudaGraphAddEmptyNode>(&empty, graph_, after_.data(), after_.size());
  return empty;
}

}  // namespace holdfast::detail::lower
