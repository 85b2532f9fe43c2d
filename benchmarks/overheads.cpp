// What the library's own calls cost the CPU, beside the raw calls that they stand for.
#include <atomic>
#include <optional>
#include <random>

#include "by_hand.hpp"

namespace bench {
namespace {

constexpr const char* source =
    R"(extern "C" __global__ void add(int* total, int value) { *total += value; })";

int read(const int* total) {
  int value = 0;
  check(cudaMemcpy(&value, total, sizeof value, cudaMemcpyDefault));
  return value;
}

/// A chain of kernels that add 1 each; the first adds `first`.
struct Chain {
  Chain(const hf::Kernel& add, int nodes) {
    hf::GraphBuilder g;
    total = g.device_buffer<int>(1);
    first = g.param(1);
    g.kernel(add, {}, total, first);
    for (int i = 1; i < nodes; ++i) g.kernel(add, {}, total, 1);
    graph = g.build();
  }
  hf::Graph graph;
  hf::DeviceBuffer<int> total;
  hf::Param<int> first;
};

/// The same with nothing but the driver's calls.
struct RawChain {
  RawChain(void* add, int* total, int nodes)
      : pointer(total), parameters{add, 1, 1, 0, arguments.data(), nullptr} {
    check(cudaGraphCreate(&graph, 0));
    check(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &parameters));
    for (cudaGraphNode_t last = first; --nodes > 0;) {
      cudaGraphNode_t previous = last;
      check(cudaGraphAddKernelNode(&last, graph, &previous, 1, &parameters));
    }
    check(cudaGraphInstantiate(&exec, graph, 0));
  }
  RawChain(const RawChain&) = delete;
  RawChain& operator=(const RawChain&) = delete;
  ~RawChain() {
    cudaGraphExecDestroy(exec);
    cudaGraphDestroy(graph);
  }
  int* pointer;
  int value = 1;
  std::array<void*, 2> arguments{static_cast<void*>(&pointer), &value};
  cudaKernelNodeParams parameters;
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t first = nullptr;
  cudaGraphExec_t exec = nullptr;
};

}  // namespace

/// Each round's kernels have constants of their own, so nothing made of them is in the cache.
static void instantiating_cold(Report& report) {
  constexpr std::size_t n = 65536;
  hf::Graph graph;
  hf::DeviceBuffer<float> out;
  std::array<hf::GraphExec, 2> execs;
  const auto build = [&] {
    std::string text;
    for (int i = 0; i < 10; ++i) {
      text += "__global__ void k" + std::to_string(i) +
              "(float* out, float* in, float a, int n) {"
              "const int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) out[i] = a * in[" +
              (i == 0 ? "i * 33 % n" : "i") + "] - 0.1f * out[i] + 0." +
              std::to_string(std::random_device()()) + "f; }\n";
    }
    const hf::Module module = hf::compile(text);
    hf::GraphBuilder g;
    std::array buffers{g.device_buffer(noise(n, 1)), out = g.device_buffer<float>(n)};
    std::minstd_rand random;  // NOLINT(cert-msc*): the same order in every run
    for (int i = 0; i < 1000; ++i, std::swap(buffers[0], buffers[1]))
      g.kernel(module.kernel('k' + std::to_string(random() % 10)), hf::cover(n), buffers[1],
               buffers[0], 0.5F + 1e-4F * static_cast<float>(i), n);
    graph = g.build();
  };
  const auto agree = [&] {
    for (hf::GraphExec& exec : execs) exec.run();
    return execs[0].read(out) == execs[1].read(out);
  };
  report.measure("1000 kernels, cold", 1,
                 {{"not optimised",
                   [&] { execs[0] = graph.instantiate({.optimize = false}); },
                   {},
                   [] {},
                   build},
                  {"optimised", [&] { execs[1] = graph.instantiate(); }, agree}});
}

void instantiating(Report& report) {
  instantiating_cold(report);
  const RawModule raw(source);
  void* const raw_add = raw["add"];
  const hf::Kernel add = hf::compile(source).kernel("add");
  ByHand hand;
  int* const total = hand.device<int>(1);
  for (const int nodes : {1'000, 10'000, 100'000}) {
    // What was made is run, checked and destroyed outside the timing.
    std::optional<RawChain> raw_chain;
    std::optional<Chain> fresh;
    const Chain known(add, nodes);
    hf::GraphExec exec;
    bool right = true;
    const auto is_right = [&] { return right; };
    const auto try_exec = [&] {
      exec.run();
      right = right && exec.read(fresh ? fresh->total : known.total)[0] == nodes;
      exec = {};
      fresh.reset();
    };
    const auto try_raw = [&] {
      const int before = read(total);
      check(cudaGraphLaunch(raw_chain->exec, nullptr));
      right = right && read(total) == before + nodes;
      raw_chain.reset();
    };
    report.measure(
        "make " + std::to_string(nodes) + " nodes",
        nodes == 1000     ? 40
        : nodes == 10'000 ? 9
                          : 3,
        {{"raw CUDA", [&] { raw_chain.emplace(raw_add, total, nodes); }, is_right, try_raw},
         {"build and instantiate", [&] { exec = fresh.emplace(add, nodes).graph.instantiate(); },
          is_right, try_exec},
         {"the same, not optimised",
          [&] { exec = fresh.emplace(add, nodes).graph.instantiate({.optimize = false}); },
          is_right, try_exec},
         {"a further exec", [&] { exec = known.graph.instantiate(); }, is_right, try_exec},
         {"a further, not optimised", [&] { exec = known.graph.instantiate({.optimize = false}); },
          is_right, try_exec}});
  }
}

void launching(Report& report) {
  const RawModule raw(source);
  ByHand hand;
  cudaStream_t stream = hand.stream();
  const auto settle = [&] { check(cudaStreamSynchronize(stream)); };
  for (const auto& [nodes, sets] : {std::pair{10, false}, {10, true}, {10'000, true}}) {
    int* const total = hand.device<int>(1);
    RawChain by_hand(raw["add"], total, nodes);
    const Chain chain(hf::compile(source).kernel("add"), nodes);
    hf::GraphExec exec = chain.graph.instantiate();
    int value = 1;
    std::array<int, 2> expected{};
    const auto raw_launch = [&, n = nodes, set = sets] {
      if (set) {
        by_hand.value = ++value;
        check(cudaGraphExecKernelNodeSetParams(by_hand.exec, by_hand.first, &by_hand.parameters));
      }
      check(cudaGraphLaunch(by_hand.exec, stream));
      expected[0] += value + n - 1;
    };
    const auto launch = [&, n = nodes, set = sets] {
      if (set) exec.set(chain.first, ++value);
      exec.launch(stream);
      expected[1] += value + n - 1;
    };
    report.measure(
        (sets ? "set and launch, " : "launch, ") + std::to_string(nodes), nodes == 10 ? 2000 : 100,
        {{"raw CUDA", raw_launch, [&] { return read(total) == expected[0]; }, settle},
         {"GraphExec", launch, [&] { return exec.read(chain.total)[0] == expected[1]; }, settle}});
  }

  std::atomic<int> owed{0};
  const auto all_ran = [&] { return owed == 0; };
  const auto pay = [](void* debt) { --*static_cast<std::atomic<int>*>(debt); };
  const auto pay_anyway = [](cudaStream_t, cudaError_t, void* debt) {
    --*static_cast<std::atomic<int>*>(debt);
  };
  const auto owner = std::make_shared<int>();
  report.measure("host function", 2000,
                 {{"cudaLaunchHostFunc",
                   [&] { ++owed, check(cudaLaunchHostFunc(stream, pay, &owed)); }, all_ran, settle},
                  {"cudaStreamAddCallback",
                   [&] { ++owed, check(cudaStreamAddCallback(stream, pay_anyway, &owed, 0)); },
                   all_ran, settle},
                  {"launch_host_func",
                   [&] { ++owed, hf::launch_host_func(stream, [&] { --owed; }); }, all_ran, settle},
                  {"keep_alive", [&] { hf::keep_alive(stream, owner); },
                   [&] { return hf::drain(), owner.use_count() == 1; }, settle}});
}

}  // namespace bench
