// Holdfast inside other people's streams and captures.
#include <thread>

#include "support/gpu.hpp"

using test::kernel;
using test::Lifetime;
using test::RawExec;
using test::refuses;

namespace {

constexpr std::array capture_modes{cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal,
                                   cudaStreamCaptureModeRelaxed};

std::shared_ptr<CUstream_st> foreign_stream(unsigned flags) {
  cudaStream_t stream = nullptr;
  CUDA_OK(cudaStreamCreateWithFlags(&stream, flags));
  return {stream, cudaStreamDestroy};
}

/// All that Holdfast does, from compiling to destroying.
void live_a_whole_life(int unique) {
  hf::GraphBuilder g;
  const auto data = g.upload(Ints(100'000 + 50'000 * static_cast<std::size_t>(unique), 1));
  const auto other = g.port<int>("other", 1);
  const auto value = g.param(1);
  g.kernel(hf::compile("__global__ void k(int* data, int value) { *data += value + " +
                       std::to_string(unique) + "; }")
               .kernel("k"),
           {}, data, value);
  g.capture([](cudaStream_t s, int* to) { return cudaMemsetAsync(to, 0, 4, s); }, other);
  hf::GraphExec exec = g.instantiate();
  exec.bind(other, hf::DeviceMemory<int>::copy_of({1}));
  exec.set(value, 2);
  exec.run();
  CHECK(exec.read(data)[0] == 3 + unique);
  std::ignore = exec.profile();
}

}  // namespace

GPU_TEST("callbacks run once and in order on every kind of stream, and are then freed") {
  const hf::Stream ours;
  const auto blocking = foreign_stream(cudaStreamDefault);
  for (cudaStream_t stream :
       {cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread, ours.get(), blocking.get()}) {
    test::Gate gate;
    const Lifetime all;
    Ints order;
    gate.hold(stream);
    for (int i = 0; i < 5; ++i)
      hf::launch_host_func(stream, [&, i, token = all.token()] { order.push_back(i); });
    hf::keep_alive(stream, all.token());
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    CHECK(all.releases() == 0);
    gate.open();
    CHECK(all.is_released_soon(6));
    CHECK(order == Ints{0, 1, 2, 3, 4});
  }
}

GPU_TEST("a captured callback runs at each replay, and lives as long as the graph") {
  const auto foreign = foreign_stream(cudaStreamNonBlocking);
  for (cudaStream_t stream : {foreign.get(), cudaStreamPerThread}) {
    for (const auto mode : capture_modes) {
      struct {
        int a = 1;
      } data;
      const Lifetime all;
      int total = 0;
      {
        const RawExec replay(test::capture(
            stream,
            [&] {
              hf::launch_host_func(stream,
                                   [&total, data, token = all.token()] { total += data.a; });
              hf::keep_alive(stream, all.token());
            },
            mode));
        data.a = -100;
        CHECK(total == 0);
        replay.run(stream, 10);
        hf::drain();
        CHECK(total == 10);
        CHECK(all.releases() == 0);
      }
      CHECK(all.is_released_soon(2));
    }
  }
}

GPU_TEST("a closure is freed once if its graph is never launched, or its capture is abandoned") {
  const hf::Stream stream;
  const Lifetime closures;
  const auto add = [&] {
    hf::launch_host_func(stream, [token = closures.token()] { FAIL_CHECK("it ran"); });
  };
  CUDA_OK(cudaGraphDestroy(test::capture(stream, add)));
  CHECK(closures.is_released_soon(1));

  CUDA_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add();
  CHECK(cudaStreamSynchronize(stream) != cudaSuccess);
  refuses<hf::CudaError>(add, {"cudaErrorStreamCaptureInvalidated"});
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamEndCapture(stream, &graph) != cudaSuccess);
  cudaGetLastError();
  CHECK(closures.is_released_soon(3));
}

GPU_TEST("what a callback throws goes to the error handler") {
  test::Unwaited unwaited;
  const hf::Stream stream;
  hf::launch_host_func(stream, [] { throw std::runtime_error("callback"); });
  hf::GraphBuilder g;
  g.host([] { throw std::runtime_error("native"); });
  RawExec(g.build().to_native().release()).run(stream);
  CHECK(unwaited.messages() == std::vector<std::string>{"callback", "native"});
}

GPU_TEST("an exec joins a capture with the params and bindings of that moment") {
  const hf::Stream stream;
  for (const auto mode : capture_modes) {
    const Lifetime bound;
    const auto first = hf::DeviceMemory<int>::allocate(1);
    Ints seen;
    {
      hf::GraphBuilder g;
      const auto port = g.port<int>("port", 1);
      const auto step = g.param(1);
      for (int i = 0; i < 2; ++i) g.kernel(kernel("add"), {}, port, step, 1);
      g.host([&](std::span<const int> value, int by) { seen.push_back(value[0] * 100 + by); },
             g.download(port), step);
      hf::GraphExec exec = g.instantiate();
      exec.bind(port, hf::DeviceMemory<int>::adopt(bound.token(), first.data(), 1));
      const RawExec replay(test::capture(
          stream,
          [&] {
            CUDA_OK(cudaMemsetAsync(first.data(), 0, sizeof(int), stream));
            const hf::Launch launch = exec.launch(stream);
            refuses([&] { launch.wait(); }, {"joined a capture"});
            exec.set(step, 2);
            exec.launch(stream);
          },
          mode));
      exec.set(step, 9);
      exec.bind(port, hf::DeviceMemory<int>::allocate(1));
      exec.run();
      exec = {};
      hf::drain();
      replay.run(stream, 2);
      CHECK(bound.releases() == 0);
    }
    CHECK(seen == Ints{1809, 201, 602, 201, 602});
    CHECK(bound.is_released_soon());
  }
}

GPU_TEST("a replay comes after the writes and launches that were in flight at its capture") {
  const hf::Stream held;
  const hf::Stream stream;
  test::Gate gate;
  hf::GraphBuilder g;
  const auto log = g.device_buffer<int>(3);
  const auto input = g.upload({1});
  g.kernel(kernel("append_from"), {}, log, input);
  hf::GraphExec exec = g.instantiate();
  gate.hold(held);
  exec.launch(held);
  exec.write(input, {2});
  const RawExec replay(test::capture(stream, [&] { exec.launch(stream); }));
  CUDA_OK(cudaGraphLaunch(replay.get(), stream));
  gate.open();
  stream.wait();
  CHECK(exec.read(log) == Ints{2, 1, 2});
}

GPU_TEST("graphs with loops join a capture one after another, and outlive their execs") {
  const std::array<hf::Stream, 2> streams;
  const std::array totals{hf::DeviceMemory<int>::allocate(1), hf::DeviceMemory<int>::allocate(1)};
  const test::Lifetime kept;
  std::vector<hf::GraphExec> execs;
  for (const auto& total : totals) {
    hf::GraphBuilder g;
    const auto flag = g.upload({1});
    g.repeat(g.param(3), [&](hf::GraphBuilder& body) {
       body.branch(flag,
                   [&](hf::GraphBuilder& then) { then.kernel(kernel("add"), {}, total, 2, 1); });
     }).keep(kept.token());
    execs.push_back(g.instantiate());
  }
  execs[0].launch(streams[0]);
  const std::array<hf::Event, 2> events;
  cudaGraph_t graph = test::capture(streams[0], [&] {
    CUDA_OK(cudaEventRecord(events[0], streams[0]));
    CUDA_OK(cudaStreamWaitEvent(streams[1], events[0]));
    for (const std::size_t i : {0U, 1U, 0U}) execs[i].launch(streams.at(i));
    CUDA_OK(cudaEventRecord(events[1], streams[1]));
    CUDA_OK(cudaStreamWaitEvent(streams[0], events[1]));
  });
  std::size_t roots = 0;
  CUDA_OK(cudaGraphGetRootNodes(graph, nullptr, &roots));
  REQUIRE(roots == 1);  // the streams fork at the start, but the second loop waits for the first
  execs.clear();
  {
    const test::RawExec captured(graph);
    hf::drain();
    CHECK(kept.releases() == 0);
    captured.run(streams[0], 2);
  }
  CHECK(test::to_host(totals[0]) == Ints{30});
  CHECK(test::to_host(totals[1]) == Ints{12});
  CHECK(kept.is_released_soon(2));
}

GPU_TEST("a graph that cannot run throws before the capture is touched") {
  const hf::Stream stream;
  hf::GraphBuilder g;
  const auto too_long = g.device_buffer<int>(1).first(g.param(2));
  g.repeat(2, [&](hf::GraphBuilder& body) { body.fill(too_long, 0); });
  hf::GraphExec exec = g.instantiate();
  cudaGraph_t graph =
      test::capture(stream, [&] { refuses([&] { exec.launch(stream); }, {"slice(0, 2)"}); });
  std::size_t nodes = 1;
  CUDA_OK(cudaGraphGetNodes(graph, nullptr, &nodes));
  CHECK(nodes == 0);
  CUDA_OK(cudaGraphDestroy(graph));
}

GPU_TEST("nothing that Holdfast does breaks a capture on this thread or another") {
  const auto blocking = foreign_stream(cudaStreamDefault);
  cudaStream_t stream = blocking.get();
  const auto mark = hf::DeviceMemory<int>::allocate(1);
  int unique = 0;
  for (const auto mode : capture_modes) {
    // Each of these owns pinned memory, a module, and something whose destructor frees.
    std::atomic<int> freed{0};
    const auto doomed = [&] {
      void* raw = nullptr;
      CUDA_OK(cudaMalloc(&raw, 4));
      hf::GraphBuilder g;
      g.kernel(hf::compile("__global__ void k(const int*) {}").kernel("k"), {}, g.upload({1}))
          .keep(std::shared_ptr<void>(
              raw, [&](void* p) { freed += cudaFree(p) == cudaSuccess ? 1 : 100; }));
      return g;
    };
    hf::GraphBuilder builder = doomed();
    hf::GraphExec idle = doomed().instantiate();
    hf::GraphExec launched = doomed().instantiate();
    launched.launch(stream);
    const RawExec replay(test::capture(
        stream,
        [&] {
          builder = hf::GraphBuilder();
          idle = {};
          launched = {};
          live_a_whole_life(++unique);
          std::thread(live_a_whole_life, ++unique).join();
          hf::drain();
          CUDA_OK(cudaMemsetAsync(mark.data(), unique, 1, stream));
        },
        mode));
    CHECK(freed == 3);
    replay.run(stream);
    CHECK(test::to_host(mark) == Ints{unique});
  }
}

GPU_TEST("keep holds a texture object, and adopt holds its memory") {
  const Lifetime texture_owner;
  hf::GraphExec exec;
  hf::DeviceBuffer<int> out;
  {
    const auto texels = hf::DeviceMemory<int>::copy_of({5, 6, 7});
    cudaResourceDesc resource{};
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear = {texels.data(),
                           cudaCreateChannelDesc(32, 0, 0, 0, cudaChannelFormatKindSigned),
                           3 * sizeof(int)};
    const cudaTextureDesc description{};
    cudaTextureObject_t texture = 0;
    CUDA_OK(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
    hf::GraphBuilder g;
    out = g.device_buffer<int>(1);
    g.kernel(
         hf::compile(
             "__global__ void k(int* out, cudaTextureObject_t t) { *out = tex1Dfetch<int>(t, 2); }")
             .kernel("k"),
         {}, out, texture)
        .reads(texels)
        .keep(std::shared_ptr<void>(
            nullptr, [texture, token = std::shared_ptr(texture_owner.token())](void*) {
              cudaDestroyTextureObject(texture);
            }));
    exec = g.instantiate();
  }
  const auto other = hf::DeviceMemory<int>::copy_of({-1, -1, -1});
  exec.run();
  CHECK(exec.read(out) == Ints{7});
  CHECK(texture_owner.releases() == 0);
  exec = {};
  CHECK(texture_owner.releases() == 1);
}
