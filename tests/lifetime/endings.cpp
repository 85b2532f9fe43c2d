// Hard endings. Each runs in a process of its own, which must exit with 0 and say nothing.
#include <thread>

#include "cuda/context.hpp"
#include "support/gpu.hpp"

using test::kernel;

namespace {

/// An exec whose launches take long enough to be in flight when the process or thread ends.
hf::GraphExec slow_exec(const hf::InstantiateOptions& options = {}) {
  hf::GraphBuilder g;
  const auto data = g.upload(Ints(1000, 1));
  g.kernel(hf::compile("__global__ void k(int*) { for (long long s = clock64(); clock64() - s < "
                       "50'000'000;) {} }")
               .kernel("k"),
           {}, data);
  g.host(
      [state = Ints(1000, 1)](std::span<const int> values) {
        if (!std::ranges::equal(state, values)) std::abort();
      },
      g.download(data));
  return g.instantiate(options);
}

void launch_many(hf::GraphExec& exec) {
  hf::Launch last;
  for (int i = 0; i < 10; ++i) last = exec.launch(cudaStreamPerThread);
  CHECK_FALSE(last.done());
}

void check_a_new_graph_runs() {
  hf::GraphBuilder g;
  const auto data = g.upload({1});
  g.kernel(kernel("add"), {}, data, 1, 1);
  hf::GraphExec exec = g.instantiate();
  exec.run();
  CHECK(exec.read(data) == Ints{2});
}

void reset_device() {
  const unsigned long long before = hf::detail::cuda::Context::current()->id();
  // Holdfast leaves no context current on a thread that had none, and a reset then does nothing.
  CUDA_OK(cudaSetDevice(0));
  CUDA_OK(cudaDeviceReset());
  REQUIRE(hf::detail::cuda::Context::current()->id() != before);
}

void fault(const hf::InstantiateOptions& options) {
  const test::Lifetime all;
  const hf::Stream stream;
  std::atomic<int> calls{0};
  {
    test::Gate gate;
    hf::GraphBuilder g;
    g.kernel(kernel("crash"), {});
    g.host([&, token = all.token()] { ++calls; });
    hf::GraphExec waited = g.instantiate(options);
    hf::GraphExec dropped = g.instantiate(options);
    const hf::NativeGraph native = g.build().to_native();
    gate.hold(stream);
    waited.launch(stream);
    dropped.launch(stream);
    dropped = {};
    for (int i = 0; i < 3; ++i) hf::launch_host_func(stream, [&, token = all.token()] { ++calls; });
    hf::keep_alive(stream, all.token());
    gate.open();
    test::refuses<hf::CudaError>([&] { waited.wait(); }, {"cudaErrorLaunchFailure"});
    CHECK_THROWS_AS(waited.launch(stream), hf::CudaError);
    CHECK_THROWS_AS(waited.wait(), hf::CudaError);
    CHECK_THROWS_AS(waited.run(), hf::CudaError);
  }
  CHECK(all.is_released_soon(5));
  CHECK(calls == 0);
  hf::drain();
}

// Constructed before CUDA starts, so destroyed after it has shut down.
std::vector<hf::GraphExec> late_execs;

}  // namespace

GPU_TEST("fault: wait reports it, and closures do not run but are freed") { fault({}); }

GPU_TEST("polled-fault: a polled step after a fault does not hang") {
  fault({.poll_host_nodes = true});
}

GPU_TEST("leave-main: work in flight does not stop the program from ending") {
  for (const bool polled : {false, true}) {
    hf::GraphExec exec = slow_exec({.poll_host_nodes = polled});
    launch_many(exec);
  }
  hf::launch_host_func(cudaStreamPerThread, [state = Ints(10)] {});
  hf::keep_alive(cudaStreamPerThread, Ints(10));
}

GPU_TEST(
    "exit-while-compiling: a plan that is being compiled does not stop the program from ending") {
  setenv("HOLDFAST_CACHE_MB", "0", 1);  // NOLINT(concurrency-mt-unsafe)
  hf::GraphBuilder g;
  const auto data = g.device_buffer<int>(1);
  hf::Node last;
  for (int i = 0; i < 100; ++i) last = g.kernel(kernel("add"), {}, data, i, 1);
  static hf::GraphExec exec = g.instantiate();
  exec.set_enabled(last, false);
  for (int i = 0; i < 3; ++i) exec.run();
  CHECK(exec.read(data) == Ints{3 * 99 * 98 / 2});
}

GPU_TEST("exit-in-host-node: a polled node may end the program while others use CUDA") {
  hf::GraphBuilder g;
  const auto data = g.upload({1});
  g.kernel(kernel("add"), {}, data, 1, 1);
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  g.host(
      [calls = 0](std::span<const int>) mutable {
        if (++calls == 50) std::exit(0);
      },
      g.download(data));
  hf::GraphExec exec = g.instantiate({.poll_host_nodes = true});
  for (int i = 0; i < 100; ++i) exec.run();
  FAIL("the program went on");
}

GPU_TEST("static-exec: a static exec may be idle or in flight at exit") {
  static hf::GraphExec idle = slow_exec();
  static hf::GraphExec busy = slow_exec();
  static const hf::Stream stream;
  static const auto memory = hf::DeviceMemory<int>::allocate(1);
  idle.run();
  launch_many(busy);
}

GPU_TEST("late-static-exec: an exec may outlive CUDA itself") {
  late_execs.emplace_back(slow_exec({.poll_host_nodes = true})).run();
  launch_many(late_execs.emplace_back(slow_exec()));
}

GPU_TEST("thread-local-exec: a thread may end with its exec in flight") {
  const auto work = [] {
    thread_local hf::GraphExec exec = slow_exec();
    launch_many(exec);
  };
  std::thread(work).join();
  hf::drain();
  work();
}

GPU_TEST("dropped-in-callback: an exec may be dropped in its own callback, or in a stranger's") {
  const test::Lifetime closures;
  hf::GraphExec exec;
  const auto make = [&](bool drops_itself) {
    hf::GraphBuilder g;
    g.host([&, drops_itself, token = closures.token()] {
      if (drops_itself) exec = {};
    });
    exec = g.instantiate();
  };
  const hf::Stream stream;
  make(true);
  exec.run();
  CHECK(closures.is_released_soon(1));
  make(true);
  exec.launch(stream);
  CHECK(closures.is_released_soon(2));
  make(false);
  CUDA_OK(cudaLaunchHostFunc(
      stream, [](void* target) { *static_cast<hf::GraphExec*>(target) = {}; }, &exec));
  stream.wait();
  CHECK(closures.is_released_soon(3));
}

GPU_TEST("moved-from: the old name refuses work, and the launches in flight go on") {
  hf::GraphExec first = slow_exec();
  launch_many(first);
  static hf::GraphExec second = std::move(first);
  // NOLINTBEGIN(bugprone-use-after-move, clang-analyzer-cplusplus.Move): the mistake under test
  test::refuses([&] { first.launch(cudaStreamPerThread); }, {"moved from"});
  test::refuses([&] { first.wait(); }, {"moved from"});
  test::refuses([&] { first.run(); }, {"moved from"});
  // NOLINTEND(bugprone-use-after-move, clang-analyzer-cplusplus.Move)
  first = std::move(second);  // leaves a moved-from exec for the program's end
  first.wait();
  launch_many(first);
}

GPU_TEST("reset: new graphs run after drain and cudaDeviceReset") {
  for (int i = 0; i < 2; ++i) {
    check_a_new_graph_runs();
    slow_exec().launch(cudaStreamPerThread);
    hf::drain();
    reset_device();
  }
  check_a_new_graph_runs();
}

GPU_TEST("reset-without-drain: what was left in the old context is never touched") {
  const test::Lifetime closure;
  {
    hf::GraphBuilder g;
    g.host([token = closure.token()](std::span<int>) {}, g.host_buffer<int>(1));
    hf::GraphExec old = g.instantiate();
    old.run();
    check_a_new_graph_runs();
    reset_device();
    check_a_new_graph_runs();
    test::refuses<hf::CudaError>([&] { old.run(); }, {"cudaErrorContextIsDestroyed"});
  }
  CHECK(closure.is_released_soon());
  hf::drain();
  check_a_new_graph_runs();
}

static std::vector<std::shared_ptr<void>> take_all_memory() {
  std::vector<std::shared_ptr<void>> hoard;
  for (std::size_t size = std::size_t{8} << 30U; size >= 64U << 20U;) {
    void* memory = nullptr;
    cudaMalloc(&memory, size) == cudaSuccess ? void(hoard.emplace_back(memory, cudaFree))
                                             : void(size /= 2);
  }
  cudaGetLastError();
  return hoard;
}

GPU_TEST("out-of-memory: a stencil does without its spare memory") {
  constexpr int n = 32 << 20U;
  const hf::Kernel shift = hf::compile(R"(__global__ void shift(int* out, const int* in) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = i > 0 ? in[i - 1] + 1 : 0;
  })")
                               .kernel("shift");
  const std::array buffers{hf::DeviceMemory<int>::allocate(n), hf::DeviceMemory<int>::allocate(n)};
  hf::GraphBuilder g;
  for (std::size_t step = 0; step < 20; ++step)
    g.kernel(shift, hf::cover(n), buffers.at(1 - step % 2), buffers.at(step % 2));
  const hf::Graph graph = g.build();
  REQUIRE(test::contains(graph.explain(), "256 MiB more on the device"));
  std::ignore = graph.instantiate();  // loads the code
  hf::drain();
  const auto hoard = take_all_memory();
  hf::GraphExec exec = graph.instantiate();
  exec.run();
  CHECK(test::to_host(buffers[0].slice(17, 3)) == Ints{17, 18, 19});
  CHECK(cudaGetLastError() == cudaSuccess);
}

GPU_TEST("out-of-memory: the pools give way first, and then the error is clear") {
  constexpr std::size_t piece = 512U << 20U;
  check_a_new_graph_runs();
  std::ignore = hf::DeviceMemory<char>::allocate(piece);  // now held by the pool
  auto hoard = take_all_memory();
  hf::GraphBuilder fits;
  fits.fill(fits.device_buffer<char>(piece / 4), 1);  // too small to be given the pooled piece
  fits.instantiate().run();

  hf::GraphBuilder g;
  g.fill(g.device_buffer<char>(2 * piece), 1);
  test::refuses<hf::CudaError>([&] { std::ignore = g.instantiate(); },
                               {"cudaMalloc of 1 GiB", "cudaErrorMemoryAllocation"});
  CHECK(hf::detail::cuda::Context::current()->pool(hf::detail::Space::device).held() == 0);
  CHECK(cudaGetLastError() == cudaSuccess);
  hoard.clear();
  g.instantiate().run();
}
