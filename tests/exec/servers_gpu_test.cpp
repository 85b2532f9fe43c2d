// Events, embedded graphs, priorities, arenas, memoized captures and renewal.
#include <optional>
#include <thread>

#include "support/gpu.hpp"

using test::kernel;
using test::refuses;

namespace {

/// Of every kernel in a graph and its children, sorted.
Ints priorities_in(cudaGraph_t graph) {
  std::size_t count = 64;
  std::vector<cudaGraphNode_t> nodes(count);
  CUDA_OK(cudaGraphGetNodes(graph, nodes.data(), &count));
  Ints found;
  for (cudaGraphNode_t node : std::span(nodes).first(count)) {
    cudaGraphNodeType type{};
    CUDA_OK(cudaGraphNodeGetType(node, &type));
    if (type == cudaGraphNodeTypeKernel) {
      cudaKernelNodeAttrValue value{};
      CUDA_OK(cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributePriority, &value));
      found.push_back(value.priority);
    } else if (type == cudaGraphNodeTypeGraph) {
      cudaGraph_t child = nullptr;
      CUDA_OK(cudaGraphChildGraphNodeGetGraph(node, &child));
      std::ranges::copy(priorities_in(child), std::back_inserter(found));
    }
  }
  std::ranges::sort(found);
  return found;
}

hf::Graph adding_to(const hf::DeviceMemory<int>& total) {
  hf::GraphBuilder g;
  g.kernel(kernel("add"), {}, total, 1, 1);
  return g.build();
}

}  // namespace

GPU_TEST("events meet other execs in the middle of a launch, and live as long as their graphs") {
  const auto shared = hf::DeviceMemory<int>::allocate(1);
  const std::array<hf::Stream, 3> streams;
  const hf::Event halfway;
  std::optional<hf::Event> go(std::in_place);
  hf::GraphBuilder producer;
  producer.fill(shared, 4);
  producer.record(halfway);
  producer.wait_for(*go);
  producer.fill(shared, 5);
  hf::GraphBuilder consumer;
  const hf::Node wait = consumer.wait_for(hf::Event::borrow(halfway));
  const auto seen = consumer.download(shared);
  std::array execs{producer.instantiate(), consumer.instantiate()};
  producer = {};

  test::Gate gate;
  gate.hold(streams[2]);
  CUDA_OK(cudaEventRecord(*go, streams[2]));
  CHECK_FALSE(go->done());
  go.reset();
  const hf::Launch whole = execs[0].launch(streams[0]);
  execs[1].launch(streams[1]);
  CHECK(execs[1].read(seen) == Ints{4});
  halfway.wait();
  CHECK((halfway.done() && !whole.done()));
  gate.open();
  whole.wait();
  execs[1].set_enabled(wait, false);
  execs[1].run();
  CHECK(execs[1].read(seen) == Ints{5});
  CHECK(execs[0].profile().entries.size() == 4);
}

GPU_TEST(
    "an embedded graph is a copy that keeps its resources, and one that cannot nest is refused") {
  const auto total = hf::DeviceMemory<int>::allocate(1);
  const test::Lifetime kept;
  hf::GraphBuilder g;
  {
    hf::GraphBuilder inner;
    inner.subgraph(adding_to(total)).keep(kept.token());
    const hf::NativeGraph native = inner.build().to_native();
    g.embed(native.get());
    g.repeat(2, [&](hf::GraphBuilder& body) { body.embed(native.get()); });
  }
  const auto seen = g.download(total);
  hf::GraphExec exec = g.instantiate();
  g = {};
  hf::drain();
  exec.run();
  CHECK((exec.read(seen) == Ints{3} && kept.releases() == 0));
  exec = {};
  CHECK(kept.is_released_soon());

  const hf::Stream stream;
  cudaGraph_t allocating = test::capture(stream, [&] {
    void* memory = nullptr;
    CUDA_OK(cudaMallocAsync(&memory, 4, stream));
    CUDA_OK(cudaFreeAsync(memory, stream));
  });
  refuses([&] { g.embed(allocating); }, {"allocates memory"});
  CUDA_OK(cudaGraphDestroy(allocating));
  hf::GraphBuilder with_host;
  with_host.host([] {});
  refuses(
      [&] {
        g.repeat(1,
                 [&](hf::GraphBuilder& body) { body.embed(with_host.build().to_native().get()); });
      },
      {"a host node", "body"});
}

GPU_TEST("priorities reach kernels, captures and embedded graphs, clamped to the GPU's range") {
  int latest = 0;
  int soonest = 0;
  CUDA_OK(cudaDeviceGetStreamPriorityRange(&latest, &soonest));
  const auto total = hf::DeviceMemory<int>::allocate(1);
  hf::GraphBuilder g;
  g.subgraph(adding_to(total)).priority(-1000);
  g.subgraph(adding_to(total)).priority(1000);
  g.embed(adding_to(total).to_native().get()).priority(-1);
  g.capture([inner = adding_to(total).instantiate()](cudaStream_t stream) mutable {
     inner.launch(stream);
   }).priority(-2);
  Ints expected{soonest, -2, -1, latest};
  if (test::checks_bounds()) expected.insert(expected.begin() + 1, -2);
  CHECK(priorities_in(g.build().to_native().get()) == expected);
  g.repeat(1, [&](hf::GraphBuilder& body) { body.subgraph(adding_to(total)); }).priority(-1);
  g.instantiate().run();
  CHECK(test::to_host(total) == Ints{5});
}

GPU_TEST("execs share an arena in turn, across streams, and keep it alive") {
  constexpr std::size_t n = 1U << 20U;
  hf::GraphBuilder g;
  const auto value = g.param(0);
  const auto work = g.scratch<int>(n);
  const auto out = g.device_buffer<int>(n);
  const auto where = std::make_shared<std::vector<const int*>>();
  g.fill(work, value);
  g.capture([where](cudaStream_t stream,
                    int* at) { return where->push_back(at), cudaMemsetAsync(at, 0, 4, stream); },
            work);
  g.copy(out, work);
  const hf::Graph graph = g.build();
  refuses([&] { return graph.instantiate({.scratch = hf::Arena(1000)}); },
          {"1000 bytes", "needs 4194304"});

  std::vector<hf::GraphExec> execs;
  {
    const hf::Arena arena(graph.scratch_bytes());
    for (int i = 0; i < 3; ++i) execs.push_back(graph.instantiate({.scratch = arena}));
  }
  hf::drain();
  CHECK(std::ranges::count(*where, where->front()) == 3);
  const std::array<hf::Stream, 3> streams;
  test::Gate gate;
  gate.hold(streams[0]);
  hf::Launch last;
  for (int round = 0; round < 30; ++round) {
    const auto i = static_cast<std::size_t>(round % 3);
    execs[i].set(value, round);
    last = execs[i].launch(streams.at(i));
    if (round != 1) continue;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    CHECK_FALSE(last.done());
    gate.open();
  }
  for (int i = 0; i < 3; ++i)
    CHECK(std::ranges::count(execs[static_cast<std::size_t>(i)].read(out), 27 + i) == n - 1);
}

GPU_TEST("a memoized capture is not called again for arguments that it remembers, and others are") {
  for (const std::size_t most : {0U, 2U}) {
    hf::GraphBuilder g;
    const auto value = g.param(1);
    const auto out = g.device_buffer<char>(1);
    const auto calls = std::make_shared<Ints>();
    g.capture([calls](cudaStream_t stream, char* to,
                      int v) { return calls->push_back(v), cudaMemsetAsync(to, v, 1, stream); },
              out, value)
        .memoize(most);
    hf::GraphExec exec = g.instantiate();
    for (const int v : {2, 1, 3, 1, 2, 1}) {
      exec.set(value, v);
      exec.run();
      CHECK(exec.read(out)[0] == v);
    }
    exec.bind(out, hf::DeviceMemory<char>::allocate(1));
    exec.run();
    CHECK(exec.read(out)[0] == 1);
    CHECK(*calls == (most == 0 ? Ints{1, 2, 1, 3, 1, 2, 1, 1} : Ints{1, 2, 3, 2, 1}));
  }
}

GPU_TEST("an exec that has stopped changing is instantiated anew, and misses no change") {
  const hf::Kernel add =
      hf::compile(
          "__global__ void add(volatile int* total, int value) { *total = *total + value; }")
          .kernel("add");
  hf::GraphBuilder g;
  const auto value = g.param(0);
  const auto total = g.device_buffer<int>(1);
  const auto fails = std::make_shared<std::atomic<bool>>(false);
  for (int i = 0; i < 40; ++i) g.kernel(add, {}, total, value);
  g.host([fails] {
    if (*fails) throw std::runtime_error("asked to");
  });
  hf::GraphExec exec = g.instantiate();
  int expected = 0;
  const auto run = [&](int v, int times) {
    exec.set(value, v);
    for (int i = 0; i < times; ++i, expected += 40 * v) exec.run();
  };
  run(1, 40);
  CHECK(test::lowerings(exec) == 2);  // before its first launch, in place of updates
  run(2, 17);
  hf::drain();
  run(3, 3);  // too late for the one that is ready
  CHECK(test::lowerings(exec) == 2);
  run(3, 40);
  hf::drain();
  run(3, 2);
  CHECK(test::lowerings(exec) == 3);
  CHECK(exec.read(total) == Ints{expected});
  *fails = true;
  CHECK_THROWS_WITH(exec.launch(nullptr).wait(), "asked to");
  *fails = false;
  run(4, 65);  // dies while it may be renewed
}

GPU_TEST("options keep their arena, and a captured exec leaves it") {
  hf::GraphBuilder g;
  const auto value = g.param(1);
  const auto work = g.scratch<int>(1);
  const auto out = g.device_buffer<int>(1);
  const hf::Event resumed;
  g.fill(work, value);
  g.wait_for(resumed);
  g.copy(out, work);
  const hf::InstantiateOptions options{.scratch = hf::Arena(4096)};
  hf::drain();
  hf::GraphExec captured = g.instantiate(options);

  hf::GraphBuilder other;
  const auto theirs = other.scratch<int>(1);
  other.capture([](cudaStream_t stream, int* p) { return cudaMemsetAsync(p, 9, 4, stream); },
                theirs);
  other.download(theirs);
  hf::GraphExec rival = other.instantiate(options);

  const hf::Stream stream;
  const hf::Stream held;
  const test::RawExec replay(test::capture(stream, [&] { captured.launch(stream); }));
  test::Gate gate;
  gate.hold(held);
  CUDA_OK(cudaEventRecord(resumed, held));
  CUDA_OK(cudaGraphLaunch(replay.get(), stream));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  rival.run();
  gate.open();
  stream.wait();
  CHECK(captured.read(out) == Ints{1});
}
