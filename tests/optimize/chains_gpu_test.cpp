// Fused and plain agree bit for bit on random chains of random kernels.
#include <cstring>

#include "core/parallel.hpp"
#include "cuda/versions.hpp"
#include "support/gpu.hpp"
#include "support/plans.hpp"
#include "support/random_chain.hpp"

namespace {

/// Every buffer's bits after each of several launches, with changes between them.
std::vector<std::uint32_t> history_of(const test::RandomChain& chain,
                                      const hf::InstantiateOptions& options, unsigned seed) {
  std::vector<std::uint32_t> history;
  hf::GraphExec exec = chain.graph.instantiate(options);
  const auto run = [&] {
    exec.run();
    for (const auto& buffer : chain.buffers) {
      const std::vector<float> values = exec.read(buffer);
      history.resize(history.size() + values.size());
      std::memcpy(&history[history.size() - values.size()], values.data(),
                  values.size() * sizeof(float));
    }
  };
  run();
  exec.set(chain.factor, -0.37F);
  exec.set(chain.size, 1 + static_cast<int>(seed * 7919) % chain.n);
  const auto& moved = chain.buffers[seed % 4];
  std::vector<float> values = exec.read(moved);
  values.insert(values.begin(), 0);
  exec.bind(moved, hf::DeviceMemory<float>::copy_of(values).slice(1, moved.size()));
  run();
  if (!chain.nodes.empty()) exec.set_enabled(chain.nodes[seed % chain.nodes.size()], false);
  run();
  return history;
}

std::size_t longest_path_of_kernels(cudaGraph_t graph) {
  std::array<cudaGraphNode_t, 64> nodes{}, from{}, to{};
  std::array<cudaGraphEdgeData, 64> kinds{};
  std::size_t node_count = nodes.size(), edge_count = from.size();
  CUDA_OK(cudaGraphGetNodes(graph, nodes.data(), &node_count));
  CUDA_OK(
      hf::detail::cuda::graph_get_edges(graph, from.data(), to.data(), kinds.data(), &edge_count));
  const std::function<std::size_t(cudaGraphNode_t)> up_to = [&](cudaGraphNode_t node) {
    std::size_t before = 0;
    for (std::size_t i = 0; i < edge_count; ++i)
      before = std::max(before, to.at(i) == node ? up_to(from.at(i)) : 0);
    cudaGraphNodeType type{};
    CUDA_OK(cudaGraphNodeGetType(node, &type));
    if (type != cudaGraphNodeTypeGraph) return before + (type == cudaGraphNodeTypeKernel ? 1 : 0);
    cudaGraph_t child = nullptr;
    CUDA_OK(cudaGraphChildGraphNodeGetGraph(node, &child));
    return before + longest_path_of_kernels(child);
  };
  std::size_t most = 0;
  for (cudaGraphNode_t node : std::span(nodes).first(node_count))
    most = std::max(most, up_to(node));
  return most;
}

}  // namespace

GPU_TEST("random chains of random kernels keep their bits through set, bind and set_enabled") {
  constexpr unsigned each = 25;
  const std::size_t modules = test::setting("HOLDFAST_TEST_CHAINS", 200) / each;
  const std::size_t first = test::setting("HOLDFAST_TEST_FIRST", 0) / each;
  std::atomic<std::size_t> fused = 0;
  hf::detail::core::in_parallel(modules, [&](std::size_t i) {
    const std::size_t number = first + i;
    const test::RandomKernels kernels(static_cast<unsigned>(number));
    for (auto seed = static_cast<unsigned>(number * each); seed < (number + 1) * each; ++seed) {
      const test::RandomChain chain(kernels, seed);
      const bool same = history_of(chain, {}, seed) == history_of(chain, {.optimize = false}, seed);
      CHECK_MESSAGE(same, "seed ", seed);
      if (seed % 5 == 0) {
        const bool same_with_guards = history_of(chain, {.check_bounds = true}, seed) ==
                                      history_of(chain, {.optimize = false}, seed);
        CHECK_MESSAGE(same_with_guards, "seed ", seed);
      }
      if (test::has_fused_kernel(chain.graph)) ++fused;
    }
  });
  MESSAGE(fused.load(), " of ", modules * each, " chains had a fused kernel");
  CHECK(fused > modules * each / 2);
}

GPU_TEST("a fused kernel that is taken apart keeps its branches apart") {
  constexpr std::size_t branches = 6;
  hf::GraphBuilder g;
  hf::Node last;
  std::vector<hf::DeviceBuffer<int>> buffers(branches);
  for (auto& buffer : buffers) {
    buffer = g.device_buffer<int>(2000);
    for (int i = 0; i < 3; ++i)
      last = g.kernel(test::kernel("add"), hf::cover(2000), buffer, 1, 2000);
  }
  REQUIRE(test::contains(g.build().explain(), "result: 1 step "));
  hf::GraphExec exec = g.instantiate();
  exec.set_enabled(last, false);
  exec.run();
  CHECK(exec.read(buffers.front()) == Ints(2000, 3));
  CHECK(exec.read(buffers.back()) == Ints(2000, 2));

  const hf::Stream stream;
  cudaGraph_t outer = test::capture(stream, [&] { exec.launch(stream); });
  CHECK(longest_path_of_kernels(outer) <= (test::checks_bounds() ? 4 : 3));
  CUDA_OK(cudaGraphDestroy(outer));
}
