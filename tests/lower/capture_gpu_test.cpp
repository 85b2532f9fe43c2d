#include "support/folder.hpp"
#include "support/gpu.hpp"

using test::refuses;

GPU_TEST("a capture node is captured once, and again only when its arguments change") {
  int captures = 0;
  hf::GraphBuilder g;
  const auto bytes = g.device_buffer<char>(4);
  const auto value = g.param(1);
  const auto count = g.param(2);
  g.capture(
      [&](cudaStream_t stream, char* data, int byte, int nodes) {
        ++captures;
        for (int i = 0; i < nodes; ++i) cudaMemsetAsync(data + i, byte, 1, stream);
      },
      bytes, value, count);
  hf::GraphExec exec = g.instantiate();
  CHECK(captures == 1);
  exec.set(value, 1);
  exec.run();
  exec.run();
  CHECK(captures == 1);
  exec.set(value, 7);
  exec.run();
  CHECK(exec.read(bytes) == std::vector<char>{7, 7, 0, 0});
  exec.set(count, 3);  // another topology
  exec.bind(bytes, hf::DeviceMemory<char>::allocate(4));
  exec.run();
  CHECK(exec.read(bytes) == std::vector<char>{7, 7, 7, 0});
  CHECK(captures == 3);
}

GPU_TEST("a function that throws, fails or breaks its capture leaves everything usable") {
  int mode = 1;
  hf::GraphBuilder g;
  const auto data = g.device_buffer<char>(1);
  const auto value = g.param(1);
  g.capture(
       [&](cudaStream_t stream, char* to, int byte) {
         cudaMemsetAsync(to, byte, 1, stream);
         if (mode == 1) throw std::range_error("mine");
         if (mode == 3) cudaStreamSynchronize(stream);
         return mode == 2 ? cudaErrorInvalidValue : cudaSuccess;
       },
       data, value)
      .named("library");
  CHECK_THROWS_AS(std::ignore = g.instantiate(), std::range_error);
  mode = 2;
  refuses<hf::CudaError>([&] { std::ignore = g.instantiate(); }, {"status 1", "\"library\""});
  mode = 3;
  refuses<hf::CudaError>([&] { std::ignore = g.instantiate(); },
                         {"broke its capture", "\"library\""});
  mode = 0;
  hf::GraphExec exec = g.instantiate();
  exec.set(value, 5);
  mode = 3;
  CHECK_THROWS_AS(exec.run(), hf::CudaError);
  mode = 0;
  exec.run();
  CHECK(exec.read(data) == std::vector<char>{5});
}

GPU_TEST(
    "a capture that allocates works in an exec, and is refused where CUDA would have to clone it") {
  bool breaks = false;
  hf::GraphBuilder g;
  const auto data = g.device_buffer<char>(2);
  const auto value = g.param(1);
  g.fill(data, 9);
  int calls = 0;
  g.capture(
      [&](cudaStream_t stream, char* to, int byte) {
        void* temporary = nullptr;
        cudaMallocAsync(&temporary, 1, stream);
        cudaMemsetAsync(temporary, byte, 1, stream);
        cudaMemcpyAsync(to, temporary, 1, cudaMemcpyDefault, stream);
        cudaFreeAsync(temporary, stream);
        if (breaks && ++calls == 2) cudaStreamSynchronize(stream);
      },
      data, value);
  const auto seen = g.download(data);
  hf::GraphExec exec = g.instantiate();
  for (const char byte : {char{1}, char{4}, char{4}}) {
    exec.set(value, byte);
    exec.run();
    CHECK(exec.read(seen) == std::vector<char>{byte, 9});
  }
  refuses([&] { std::ignore = g.build().to_native(); }, {"allocates memory", "cublasSetWorkspace"});
  breaks = true;
  refuses<hf::CudaError>([&] { std::ignore = g.instantiate(); }, {"broke its capture"});
}

GPU_TEST("a capture node may hold callbacks, owners and another exec") {
  test::Lifetime owner;
  int calls = 0;
  {
    hf::GraphBuilder inner;
    inner.host([&] { calls += 100; });
    hf::GraphBuilder g;
    g.capture([&, nested = inner.instantiate()](cudaStream_t stream) mutable {
      hf::launch_host_func(stream, [&] { ++calls; });
      hf::keep_alive(stream, owner.token());
      nested.launch(stream);
    });
    hf::GraphExec exec = g.instantiate();
    exec.run();
    exec.run();
    CHECK(owner.releases() == 0);
  }
  CHECK(calls == 202);
  CHECK(owner.is_released_soon());
}

GPU_TEST("the values that a capture was given last as long as the launches that may read them") {
  const hf::Stream stream;
  test::Gate gate;
  hf::GraphBuilder g;
  const auto log = g.device_buffer<int>(5);
  const auto cell = g.device_buffer<int>(1);
  const auto value = g.param(0);
  const auto pinned = [](int v) { return hf::HostMemory<int>::copy_of({v}); };
  g.capture(
      [](cudaStream_t s, int* to, const hf::HostMemory<int>& from) {
        return cudaMemcpyAsync(to, from.data(), sizeof(int), cudaMemcpyDefault, s);
      },
      cell, hf::derive([=](int v) { return pinned(v); }, value));
  g.kernel(test::kernel("append_from"), {}, log, cell);
  hf::GraphExec exec = g.instantiate();
  gate.hold(stream);
  for (int i = 1; i <= 4; ++i) {
    exec.set(value, i);
    exec.launch(stream);
  }
  gate.open();
  CHECK(exec.read(log) == Ints{4, 1, 2, 3, 4});
}

GPU_TEST("a capture that records nothing is refused, unless it has nothing to do or has worked") {
  hf::GraphBuilder g;
  const auto data = g.device_buffer({7, 7});
  const auto count = g.param(0);
  const auto length = g.param(1);
  const auto factor = g.param(0.F);
  g.capture(
       [](cudaStream_t stream, int* p, int n, float f) {
         return n > 0 && f > 0 ? cudaMemsetAsync(p, 0, sizeof(int), stream) : cudaSuccess;
       },
       data.first(length), count, factor)
      .named("clear");
  hf::GraphExec exec = g.instantiate();  // an integer is 0
  exec.set(count, 1);
  exec.set(length, 0);
  exec.run();  // a window is empty
  exec.set(length, 1);
  test::refuses([&] { exec.run(); }, {"clear", "recorded nothing", "stream"});
  for (const float value : {1.F, 0.F}) {
    exec.set(factor, value);
    exec.run();
  }
  CHECK(exec.read(data) == Ints{0, 7});

  g.capture([](cudaStream_t /*ignored*/, int* /*ignored*/) {}, data).named("idle");
  test::refuses([&] { return g.instantiate(); }, {"idle", "recorded nothing"});
}

GPU_TEST("what a capture records that its body cannot hold is named, with the node") {
  cudaEvent_t event = nullptr;
  CUDA_OK(cudaEventCreate(&event));
  const std::pair<const char*, std::function<cudaError_t(cudaStream_t)>> cases[] = {
      {"a host node",
       [](cudaStream_t stream) { return cudaLaunchHostFunc(stream, [](void*) {}, nullptr); }},
      {"an event node", [&](cudaStream_t stream) {
         return cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal);
       }}};
  for (const auto& one : cases) {
    hf::GraphBuilder g;
    g.repeat(2, [&](hf::GraphBuilder& body) { body.capture(one.second).named("exchange"); });
    test::refuses<hf::CudaError>([&] { return g.instantiate(); }, {"exchange", one.first, "body"});
  }
  CUDA_OK(cudaEventDestroy(event));
}

GPU_TEST("a derive or capture function that uses an exec of its own graph gets an error") {
  std::function<void()> inside = [] {};
  hf::GraphBuilder g;
  const auto data = g.device_buffer<int>(1);
  const auto amount = g.param(0);
  g.kernel(test::kernel("add"), {}, data, hf::derive([&](int n) { return inside(), n; }, amount),
           1);
  hf::GraphExec exec = g.instantiate();
  exec.set(amount, 5);
  inside = [&] { std::ignore = exec.read(data); };
  test::refuses([&] { exec.run(); }, {"cannot use the exec"});
  inside = [&] { exec.write(data, {1}); };
  test::refuses([&] { exec.run(); }, {"cannot use the exec"});
  inside = [&] { std::ignore = g.instantiate(); };
  test::refuses([&] { exec.run(); }, {"its own graph"});
  inside = [] {};
  exec.run();
  CHECK(exec.read(data) == Ints{5});
}
