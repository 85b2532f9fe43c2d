// Nothing dangles, and each thing is released once.
#include <optional>
#include <thread>

#include "support/gpu.hpp"

using test::kernel;
using test::Lifetime;
using test::refuses;

GPU_TEST(
    "a native graph made in a context of its own prints the same text after the heap is "
    "overwritten") {
  const test::OwnContext context;
  const auto make = [] {
    hf::GraphBuilder g;
    const std::string local = "hello from host";
    g.kernel(
        hf::compile(R"(extern "C" __global__ void print(char* text) { printf("%s\n", text); })")
            .kernel("print"),
        {}, g.upload(local));
    hf::NativeGraph native = g.build().to_native();
    CHECK(test::output_of([&] { test::RawExec(native.get(), false).run(hf::Stream()); }) ==
          "hello from host\n");
    return native.release();
  };
  cudaGraph_t graph = make();
  hf::drain();
  const std::vector<std::string> heap(1000, std::string(16, '#'));
  const auto pinned = hf::HostMemory<char>::copy_of(std::string(255, '#'));
  CHECK(test::output_of([&] { test::RawExec(graph).run(hf::Stream()); }) == "hello from host\n");
}

GPU_TEST("the first data arrives after the builder is dropped and its memory is sought for reuse") {
  hf::HostBuffer<int> result;
  hf::GraphExec exec = [&] {
    hf::GraphBuilder g;
    Ints data(64, 7);
    result = g.download(g.upload(data));
    std::ranges::fill(data, -1);
    return g.instantiate();
  }();
  std::vector<hf::HostMemory<int>> others;
  for (const std::size_t size : {64U, 64U, 128U, 128U})
    others.push_back(hf::HostMemory<int>::copy_of(Ints(size, -1)));
  exec.run();
  CHECK(exec.read(result) == Ints(64, 7));
}

GPU_TEST("an exec destroyed in flight returns at once, and releases each thing once, afterwards") {
  const hf::Stream stream;
  test::Gate gate;
  Lifetime all;
  std::atomic<int> seen{0};
  const auto memory = hf::DeviceMemory<int>::copy_of({1, 2});
  {
    hf::GraphBuilder g;
    const auto port = g.port<int>("port", 1);
    g.kernel(kernel("assign"), {}, port,
             hf::DeviceMemory<int>::adopt(all.token(), memory.data(), 1), 1)
        .keep(all.token());
    g.host(
        [&, token = all.token(), state = Ints(100, 40)](std::span<const int> value) {
          seen = all.releases() == 0 ? state.back() + value[0] : -1;
        },
        g.download(port));
    std::vector<hf::GraphExec> execs;
    for (int i = 0; i < 5; ++i) execs.push_back(g.instantiate());
    execs[1].bind(port, hf::DeviceMemory<int>::adopt(all.token(), memory.data() + 1, 1));
    gate.hold(stream);
    execs[1].launch(stream);
    execs.erase(execs.begin());
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  CHECK(all.releases() == 0);
  gate.open();
  CHECK(all.is_released_soon(4));
  CHECK(seen == 41);
}

GPU_TEST("an idle exec releases what it alone owns before its destructor returns") {
  for (const bool launched : {false, true}) {
    Lifetime closure;
    const hf::Stream stream;
    std::optional<hf::GraphExec> exec;
    {
      hf::GraphBuilder g;
      g.host([token = closure.token()] {});
      exec = g.instantiate();
    }
    if (launched) exec->launch(stream);
    stream.wait();
    CHECK(closure.releases() == 0);
    exec.reset();
    CHECK(closure.releases() == 1);
  }
}

GPU_TEST("a destructor that calls cudaFree succeeds, however its closure ends") {
  std::atomic<int> freed{0};
  const auto closure = [&] {
    void* memory = nullptr;
    CUDA_OK(cudaMalloc(&memory, 64));
    return [held = std::shared_ptr<void>(
                memory, [&](void* p) { freed += cudaFree(p) == cudaSuccess ? 1 : 100; })] {};
  };
  const auto graph = [&] {
    hf::GraphBuilder g;
    g.host(closure());
    return g.build();
  };
  const hf::Stream stream;
  graph().instantiate().launch(stream);
  test::RawExec(graph().to_native().release()).run(stream);
  hf::launch_host_func(stream, closure());
  CHECK(test::eventually([&] { return freed == 3; }));
}

GPU_TEST("a native graph's resources outlive it through clones, instantiations and launches") {
  const hf::Stream stream;
  test::Gate gate;
  Lifetime closure;
  std::atomic<int> last{0};
  cudaGraph_t clone = nullptr;
  {
    hf::GraphBuilder g;
    const auto runs = g.device_buffer<int>(1);
    g.kernel(kernel("add"), {}, runs, 1, 1);
    g.host([&, token = closure.token()](std::span<const int> value) { last = value[0]; },
           g.download(runs));
    const hf::NativeGraph native = g.build().to_native();
    test::RawExec(native.get(), false).run(stream);
    CUDA_OK(cudaGraphClone(&clone, native.get()));
  }
  hf::drain();
  {
    const test::RawExec exec(clone);
    gate.hold(stream);
    CUDA_OK(cudaGraphLaunch(exec.get(), stream));
  }
  CHECK(closure.releases() == 0);
  gate.open();
  stream.wait();
  CHECK(last == 2);
  CHECK(closure.is_released_soon());
}

GPU_TEST("memory shared out of an exec outlives it") {
  hf::GraphBuilder g;
  const auto data = g.device_buffer({1, 2, 3});
  const auto kept = g.instantiate().memory(data.slice(1, 2));
  const auto other = hf::DeviceMemory<int>::copy_of({9, 9, 9});
  CHECK(test::to_host(kept) == Ints{2, 3});
}

GPU_TEST("an exec stays in its own context, and the caller's is left as it was") {
  const auto make = [](hf::DeviceBuffer<int>& runs) {
    hf::GraphBuilder g;
    runs = g.device_buffer<int>(1);
    g.kernel(kernel("add"), {}, runs, 1, 1);
    return g.instantiate();
  };
  hf::DeviceBuffer<int> runs;
  hf::GraphExec exec = make(runs);
  const hf::Stream stream;
  const auto memory = hf::DeviceMemory<int>::allocate(1);
  {
    const test::OwnContext other;
    const void* const context = test::current_context();
    exec.run();
    exec.launch(stream);
    CHECK(exec.read(runs) == Ints{2});
    refuses([&] { exec.launch(hf::Stream()); }, {"another context"});
    hf::DeviceBuffer<int> its_runs;
    hf::GraphExec its_own = make(its_runs);
    its_own.run();
    CHECK(its_own.read(its_runs) == Ints{1});
    exec = {};
    CHECK(test::current_context() == context);
  }
  std::thread([&] {
    hf::GraphExec fresh = make(runs);
    fresh.bind(runs, memory);
    fresh.launch(nullptr).wait();
    hf::launch_host_func(stream, [] {});
    hf::keep_alive(stream, 1);
    fresh = {};
    CHECK(test::current_context() == nullptr);
  }).join();
  CHECK(test::to_host(memory) == Ints{1});
}
