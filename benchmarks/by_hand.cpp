#include "by_hand.hpp"

#include <nvrtc.h>

#include <array>
#include <regex>

namespace bench {

void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

std::string with_waits(const char* source) {
  return std::regex_replace(
      std::regex_replace(source, std::regex("__restrict__"), ""),
      std::regex(R"(__global__[^{]*\{)"),
      R"($& asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");)");
}

bool has_programmatic_edges() {
  int major = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  return major >= 9;
}

std::string compile_raw(const char* source) {
  const auto ok = [](nvrtcResult result) {
    if (result != NVRTC_SUCCESS) throw std::runtime_error(nvrtcGetErrorString(result));
  };
  cudaDeviceProp gpu{};
  check(cudaGetDeviceProperties(&gpu, 0));
  const std::string architecture = "-arch=sm_" + std::to_string(gpu.major * 10 + gpu.minor);
  const std::array flags{architecture.c_str(), "-std=c++20"};
  nvrtcProgram program = nullptr;
  ok(nvrtcCreateProgram(&program, source, "baseline.cu", 0, nullptr, nullptr));
  ok(nvrtcCompileProgram(program, flags.size(), flags.data()));
  std::size_t size = 0;
  ok(nvrtcGetCUBINSize(program, &size));
  std::string cubin(size, '\0');
  ok(nvrtcGetCUBIN(program, cubin.data()));
  ok(nvrtcDestroyProgram(&program));
  return cubin;
}

RawModule::RawModule(const Cubin& cubin) {
  cudaLibrary_t library = nullptr;
  check(
      cudaLibraryLoadData(&library, cubin.bytes.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  library_ = {library, cudaLibraryUnload};
}

void* RawModule::operator[](const char* kernel) const {
  cudaKernel_t found = nullptr;
  check(cudaLibraryGetKernel(&found, library_.get(), kernel));
  return found;
}

ByHand::ByHand(bool programmatic) : programmatic_(programmatic) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  stream_ = {stream, cudaStreamDestroy};
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0));
  graph_ = {graph, cudaGraphDestroy};
}

void* ByHand::allocate(std::size_t bytes, const void* contents, bool on_host) {
  void* memory = nullptr;
  check(on_host ? cudaMallocHost(&memory, bytes) : cudaMalloc(&memory, bytes));
  kept_.emplace_back(memory, on_host ? cudaFreeHost : cudaFree);
  check(contents != nullptr ? cudaMemcpy(memory, contents, bytes, cudaMemcpyDefault)
                            : cudaMemset(memory, 0, bytes));
  check(cudaDeviceSynchronize());
  return memory;
}

ByHand::Node ByHand::add_kernel(After after, void* function, dim3 grid, dim3 block,
                                std::vector<std::uint64_t> words) {
  KernelCall made{nullptr, {function, grid, block, 0, nullptr, nullptr}, std::move(words), {}};
  for (std::uint64_t& one : made.words) made.pointers.push_back(&one);
  made.parameters.kernelParams = made.pointers.data();
  const bool overlaps = programmatic_ && after.size() == 1 && kernels_.contains(after[0]);
  check(cudaGraphAddKernelNode(&made.node, graph_.get(), after.data(), overlaps ? 0 : after.size(),
                               &made.parameters));
  if (overlaps) {
    cudaGraphEdgeData edge{};
    edge.from_port = cudaGraphKernelNodePortProgrammatic;
    edge.type = cudaGraphDependencyTypeProgrammatic;
#if CUDART_VERSION >= 13000
    check(cudaGraphAddDependencies(graph_.get(), after.data(), &made.node, &edge, 1));
#else
    check(cudaGraphAddDependencies_v2(graph_.get(), after.data(), &made.node, &edge, 1));
#endif
  }
  Node node = made.node;
  const cudaKernelNodeParams& p = kernels_.emplace(node, std::move(made)).first->second.parameters;
  calls_.emplace_back([this, &p] {
    check(cudaLaunchKernel(p.func, p.gridDim, p.blockDim, p.kernelParams, 0, stream()));
  });
  return node;
}

ByHand::Node ByHand::copy(After after, void* to, const void* from, std::size_t bytes) {
  Node node = nullptr;
  check(cudaGraphAddMemcpyNode1D(&node, graph_.get(), after.data(), after.size(), to, from, bytes,
                                 cudaMemcpyDefault));
  calls_.emplace_back(
      [=, this] { check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream())); });
  return node;
}

ByHand::Node ByHand::zero(After after, void* to, std::size_t bytes) {
  Node node = nullptr;
  const cudaMemsetParams parameters{to, 0, 0, 4, bytes / 4, 1};
  check(cudaGraphAddMemsetNode(&node, graph_.get(), after.data(), after.size(), &parameters));
  calls_.emplace_back([=, this] { check(cudaMemsetAsync(to, 0, bytes, stream())); });
  return node;
}

ByHand::Node ByHand::host(After after, std::function<void()> function) {
  const auto held = std::make_shared<std::function<void()>>(std::move(function));
  kept_.push_back(held);
  const cudaHostNodeParams parameters{
      [](void* data) { (*static_cast<std::function<void()>*>(data))(); }, held.get()};
  Node node = nullptr;
  check(cudaGraphAddHostNode(&node, graph_.get(), after.data(), after.size(), &parameters));
  calls_.emplace_back(
      [=, this] { check(cudaLaunchHostFunc(stream(), parameters.fn, parameters.userData)); });
  return node;
}

void ByHand::set_argument(Node node, std::size_t index, int value, bool in_graph) {
  KernelCall& call = kernels_.at(node);
  call.words[index] = word(value);
  if (in_graph) check(cudaGraphExecKernelNodeSetParams(exec(), node, &call.parameters));
}

cudaGraphExec_t ByHand::exec() {
  if (!exec_) {
    cudaGraphExec_t made = nullptr;
    check(cudaGraphInstantiate(&made, graph_.get(),
                               has_priorities_ ? cudaGraphInstantiateFlagUseNodePriority : 0));
    exec_ = {made, cudaGraphExecDestroy};
  }
  return exec_.get();
}

void ByHand::set_copy(Node node, void* to, const void* from, std::size_t bytes) {
  check(cudaGraphExecMemcpyNodeSetParams1D(exec(), node, to, from, bytes, cudaMemcpyDefault));
}

void ByHand::set_priority(Node kernel, int priority) {
  cudaKernelNodeAttrValue value{};
  value.priority = priority;
  check(cudaGraphKernelNodeSetAttribute(kernel, cudaLaunchAttributePriority, &value));
  has_priorities_ = true;
}

void ByHand::launch_graph() { check(cudaGraphLaunch(exec(), stream())); }

void ByHand::run_graph() {
  launch_graph();
  check(cudaStreamSynchronize(stream()));
}

void ByHand::run_on_stream() {
  for (const auto& call : calls_) call();
  check(cudaStreamSynchronize(stream()));
}

std::vector<Way> ByHand::ways(const std::function<bool()>& is_right,
                              const std::function<void(bool)>& before) {
  return {{"hand-written", [=, this] { before(true), run_graph(); }, is_right},
          {"streams", [=, this] { before(false), run_on_stream(); }, is_right}};
}

}  // namespace bench
