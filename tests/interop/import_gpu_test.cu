// `from_capture` and `from_native` on `<<<>>>` calls, and on each kind of node.
#include <cooperative_groups.h>
#include <cub/device/device_radix_sort.cuh>
#include <cuda.h>

#include <numeric>

#include "cuda/versions.hpp"
#include "store/files.hpp"
#include "support/gpu.hpp"

using test::contains;

namespace {

constexpr int n = 256;
constexpr std::size_t bytes = n * sizeof(int);

struct Pair {
  int by;
  int* out;
  const int* in;
};

__constant__ int step;
__device__ int total;

__global__ void add(int* x, int by) { x[blockIdx.x * blockDim.x + threadIdx.x] += by; }
__global__ void add_pair(Pair pair) { pair.out[threadIdx.x] = pair.in[threadIdx.x] + pair.by; }
__global__ void add_step(int* x) { x[threadIdx.x] += step; }
__global__ void sum(const int* x) { atomicAdd(&total, x[threadIdx.x]); }
__global__ void gather(int* x) { x[threadIdx.x] = x[n + x[threadIdx.x]]; }
__global__ void count_down(int* x, cudaGraphConditionalHandle handle) {
  cudaGraphSetConditional(handle, ++*x % 5 != 0);
}
__global__ void in_shared(int* x) {
  extern __shared__ int room[];
  room[20'000 + threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = room[20'000 + n - 1 - threadIdx.x];
}
__global__ void together(int* x) {
  const int other = x[(blockIdx.x + 1) % gridDim.x];
  cooperative_groups::this_grid().sync();
  x[blockIdx.x] = other;
}
__global__ void after_wait(int* x) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
  x[blockIdx.x] = x[blockIdx.x] * 3 + static_cast<int>(__clusterSizeInBlocks());
#endif
}

/// From `cudaMalloc`, with 0, 1, 2 and so on.
struct Array {
  Array() {
    CUDA_OK(cudaMalloc(&data, bytes));
    reset();
  }
  Array(const Array&) = delete;
  ~Array() { cudaFree(data); }
  void reset() const {
    Ints values(n);
    std::iota(values.begin(), values.end(), 0);
    CUDA_OK(cudaMemcpy(data, values.data(), bytes, cudaMemcpyDefault));
    CUDA_OK(cudaDeviceSynchronize());
  }
  Ints read() const { return test::to_host(hf::DeviceMemory<int>::borrow(data, n)); }
  int* data = nullptr;
};

/// Checks that three runs leave in `x` what three replays by CUDA do.
hf::Graph check_same(const Array& x, const std::function<void(cudaStream_t)>& work) {
  const hf::Stream stream;
  const Ints before = x.read();
  test::RawExec(test::capture(stream, [&] { work(stream); })).run(stream, 3);
  const Ints expected = x.read();
  CHECK(expected != before);
  const hf::Graph graph = hf::from_capture(work);
  for (const auto& options :
       {hf::InstantiateOptions{}, {.optimize = false}, {.check_bounds = true}}) {
    x.reset();
    hf::GraphExec exec = graph.instantiate(options);
    for (int round = 0; round < 3; ++round) exec.run();
    CHECK_MESSAGE(x.read() == expected, graph.explain());
  }
  x.reset();
  return graph;
}

}  // namespace

GPU_TEST("launches become one kernel, which follows the program's constants") {
  const Array x, y;
  const hf::Graph graph = hf::from_capture([&](cudaStream_t s) {
    for (int i = 0; i < 10; ++i) {
      add_pair<<<1, n, 0, s>>>({1, y.data, x.data});
      add_step<<<1, n, 0, s>>>(y.data);
      add_pair<<<1, n, 0, s>>>({0, x.data, y.data});
    }
  });
  CHECK(x.read()[0] == 0);
  CHECK(graph.nodes().size() == 30);
  CHECK(graph.nodes()[1].name == "add_step");
  CHECK_MESSAGE(contains(graph.explain(), "result: 1 step "), graph.explain());
  hf::GraphExec exec = graph.instantiate();
  int expected = 7;
  for (const int value : {2, 50}) {
    CUDA_OK(cudaMemcpyToSymbol(step, &value, sizeof value));
    CUDA_OK(cudaDeviceSynchronize());
    exec.run();
    expected += 10 * (value + 1);
    CHECK(x.read()[7] == expected);
    CHECK(y.read()[7] == expected);
  }
  CHECK(contains(exec.profile().table(), "add_pair"));
}

GPU_TEST("copies to and from a module's variables keep their order with its kernels") {
  const Array x;
  check_same(x, [&](cudaStream_t s) {
    for (int i = 1; i < 4; ++i) {
      cudaMemcpyToSymbolAsync(step, x.data + i, sizeof(int), 0, cudaMemcpyDeviceToDevice, s);
      add_step<<<1, n, 0, s>>>(x.data);
      cudaMemcpyToSymbolAsync(total, x.data, sizeof(int), 0, cudaMemcpyDeviceToDevice, s);
      sum<<<1, 8, 0, s>>>(x.data);
      cudaMemcpyFromSymbolAsync(x.data + 100 + i, total, sizeof(int), 0, cudaMemcpyDeviceToDevice,
                                s);
    }
  });
}

GPU_TEST("a capture is saved with its code and with what its variables hold") {
  const Array x, y;
  const int five = 5, zero = 0;
  CUDA_OK(cudaMemcpyToSymbol(step, &five, sizeof five));
  const test::Saved saved(hf::from_capture(
      [&](cudaStream_t s) {
        add_pair<<<1, n, 0, s>>>({1, y.data, x.data});
        add_step<<<1, n, 0, s>>>(y.data);
        cudaMemcpyToSymbolAsync(step, x.data + 2, sizeof(int), 0, cudaMemcpyDeviceToDevice, s);
        add_step<<<1, n, 0, s>>>(y.data);
      },
      {{"x", hf::DeviceMemory<int>::borrow(x.data, n)},
       {"y", hf::DeviceMemory<int>::borrow(y.data, n)}}));
  CUDA_OK(cudaMemcpyToSymbol(step, &zero, sizeof zero));
  CHECK_MESSAGE(!contains(saved.opened().explain(), "memory0"), saved.opened().explain());
  for (const auto& options : test::both_ways) {
    hf::GraphExec exec = saved.opened().instantiate(options);
    exec.bind(exec.find<hf::DeviceBuffer<int>>("x"), hf::DeviceMemory<int>::copy_of(Ints(n, 100)));
    exec.bind(exec.find<hf::DeviceBuffer<int>>("y"), hf::DeviceMemory<int>::allocate(n));
    CHECK(exec.read(exec.find<hf::DeviceBuffer<std::byte>>("step").as<int>()) == Ints{5});
    exec.run();
    CHECK(exec.read(exec.find<hf::DeviceBuffer<int>>("y")) == Ints(n, 100 + 1 + 5 + 100));
  }
  CHECK(y.read()[7] == 7);
}

GPU_TEST("each kind of copy and memset is carried over") {
  const Array x, y;
  const auto pinned = hf::HostMemory<int>::allocate(n);
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  CUDA_OK(cudaMallocArray(&array, &format, 16, 4));
  check_same(x, [&](cudaStream_t s) {
    add<<<2, n / 2, 0, s>>>(x.data, 3);
    cudaMemcpyAsync(pinned.data(), x.data, bytes, cudaMemcpyDeviceToHost, s);
    cudaMemcpyAsync(y.data, pinned.data(), bytes, cudaMemcpyHostToDevice, s);
    cudaMemsetAsync(reinterpret_cast<char*>(y.data) + 5, 1, 6, s);
    cudaMemset2DAsync(y.data + 32, 64, 2, 8, 3, s);
    cudaMemcpy2DAsync(x.data, 32, y.data, 64, 20, 8, cudaMemcpyDefault, s);
    cudaMemcpy2DToArrayAsync(array, 0, 0, y.data, 64, 64, 4, cudaMemcpyDefault, s);
    cudaMemcpy2DFromArrayAsync(x.data + 128, 64, array, 8, 1, 40, 3, cudaMemcpyDefault, s);
    const cudaMemcpy3DParms cube{.srcPos = {4, 1, 1},
                                 .srcPtr = {y.data, 32, 32, 4},
                                 .dstPtr = {x.data + 192, 16, 16, 2},
                                 .extent = {12, 2, 3},
                                 .kind = cudaMemcpyDefault};
    CUDA_OK(cudaMemcpy3DAsync(&cube, s));
  });
  CUDA_OK(cudaFreeArray(array));
}

GPU_TEST("host functions, events, waits for values and forks are carried over") {
  const Array x, y;
  const auto pinned = hf::HostMemory<int>::allocate(n);
  const hf::Stream other;
  std::array<cudaEvent_t, 3> events{};
  for (cudaEvent_t& event : events) CUDA_OK(cudaEventCreate(&event));
  const auto write =
      test::driver_function<decltype(&cuStreamWriteValue32)>("cuStreamWriteValue32", 12000);
  const hf::Graph graph = check_same(x, [&](cudaStream_t s) {
    cudaEventRecord(events[0], s);
    cudaStreamWaitEvent(other, events[0]);
    cudaMemcpyAsync(pinned.data(), x.data, bytes, cudaMemcpyDefault, other);
    cudaLaunchHostFunc(other, [](void* data) { *static_cast<int*>(data) *= 2; }, pinned.data() + 3);
    cudaEventRecord(events[1], other);
    cudaMemsetAsync(y.data, 0, bytes, s);
    write(s, reinterpret_cast<CUdeviceptr>(y.data + 1), 9, 0);
    cudaStreamWaitEvent(s, events[1]);
    add_pair<<<1, n, 0, s>>>({1, x.data, pinned.data()});
    add_pair<<<1, 2, 0, s>>>({1, x.data, y.data});
    cudaEventRecordWithFlags(events[2], s, cudaEventRecordExternal);
  });
  CHECK(graph.nodes().size() == 7);
  CHECK(graph.nodes().back().kind == "record");
  for (cudaEvent_t event : events) CUDA_OK(cudaEventDestroy(event));
}

GPU_TEST("launch attributes and programmatic edges are carried over") {
  const Array x;
  CUDA_OK(cudaFuncSetAttribute(in_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 90'000));
  check_same(x, [&](cudaStream_t s) {
    const auto launch = [&](auto kernel, cudaLaunchAttribute attribute) {
      const cudaLaunchConfig_t config{8, 1, 0, s, &attribute, 1};
      CUDA_OK(cudaLaunchKernelEx(&config, kernel, x.data));
    };
    in_shared<<<1, n, 90'000, s>>>(x.data);
    launch(together, {.id = cudaLaunchAttributeCooperative, .val = {.cooperative = 1}});
    launch(after_wait,
           {.id = cudaLaunchAttributeClusterDimension, .val = {.clusterDim = {4, 1, 1}}});
    launch(after_wait, {.id = cudaLaunchAttributePriority, .val = {.priority = -1}});
    for (int i = 0; i < 3; ++i)
      launch(after_wait, {.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                          .val = {.programmaticStreamSerializationAllowed = 1}});
    launch(after_wait, {.id = cudaLaunchAttributeMemSyncDomain,
                        .val = {.memSyncDomain = cudaLaunchMemSyncDomainRemote}});
  });
}

GPU_TEST("memory that is allocated and freed inside is scratch, and CUB sorts with it") {
  const Array x;
  check_same(x, [&](cudaStream_t s) {
    int* keys = nullptr;
    void* room = nullptr;
    std::size_t size = 0;
    CUDA_OK(cudaMallocAsync(&keys, bytes, s));
    add_pair<<<1, n, 0, s>>>({5, keys, x.data});
    cub::DeviceRadixSort::SortKeysDescending(room, size, keys, x.data, n, 0, 32, s);
    CUDA_OK(cudaMallocAsync(&room, size, s));
    cub::DeviceRadixSort::SortKeysDescending(room, size, keys, x.data, n, 0, 32, s);
    CUDA_OK(cudaFreeAsync(room, s));
    CUDA_OK(cudaFreeAsync(keys, s));
  });
}

GPU_TEST("a native graph may go, and its children and user objects stay") {
  const Array x;
  const hf::Stream stream;
  const test::Lifetime lifetime;
  cudaGraph_t child = test::capture(stream, [&] {
    add<<<1, n, 0, stream>>>(x.data, 1);
    hf::launch_host_func(stream, [token = lifetime.token()] {});
  });
  cudaGraph_t outer = nullptr;
  cudaGraphNode_t first = nullptr, second = nullptr;
  CUDA_OK(cudaGraphCreate(&outer, 0));
  CUDA_OK(cudaGraphAddChildGraphNode(&first, outer, nullptr, 0, child));
  CUDA_OK(cudaGraphAddChildGraphNode(&second, outer, &first, 1, child));
  {
    hf::GraphExec exec = hf::from_native(outer).instantiate();
    CUDA_OK(cudaGraphDestroy(outer));
    CUDA_OK(cudaGraphDestroy(child));
    exec.run();
    hf::drain();
    CHECK(x.read()[0] == 2);
    CHECK(lifetime.releases() == 0);
  }
  CHECK(lifetime.is_released_soon());
}

GPU_TEST("a graph with a loop runs as it is, and says why") {
  const Array x;
  const hf::Stream stream;
  cudaGraph_t raw = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
  CUDA_OK(cudaGraphCreate(&raw, 0));
  CUDA_OK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, raw, 1,
                                           cudaGraphCondAssignDefault));
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  CUDA_OK(hf::detail::cuda::graph_add_node(&node, raw, nullptr, nullptr, 0, &loop));
  cudaGraph_t body = loop.conditional.phGraph_out[0];
  CUDA_OK(cudaStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0,
                                        cudaStreamCaptureModeGlobal));
  count_down<<<1, 1, 0, stream>>>(x.data, loop.conditional.handle);
  CUDA_OK(cudaStreamEndCapture(stream, &body));
  const hf::Graph graph = hf::from_native(raw);
  CUDA_OK(cudaGraphDestroy(raw));
  CHECK(contains(graph.explain(), "a branch or a loop"));
  hf::GraphExec exec = graph.instantiate();
  exec.run();
  exec.run();
  CHECK(x.read()[0] == 10);
}

GPU_TEST("a launch after cudaFree throws, even when the address is given out again") {
  std::optional<Array> x(std::in_place);
  const int* const address = x->data;
  const hf::Graph graph =
      hf::from_capture([&](cudaStream_t s) { add<<<1, 8, 0, s>>>(x->data + 9, 1); });
  hf::GraphExec exec = graph.instantiate();
  exec.run();
  x.reset();
  test::refuses([&] { exec.run(); }, {"have been freed", "add", "{{\"x\", DeviceMemory"});
  x.emplace();
  WARN(x->data == address);
  test::refuses([&] { exec.run(); }, {"have been freed"});
  test::refuses([&] { return graph.instantiate(); }, {"have been freed"});
  CHECK(x->read()[9] == 9);
}

GPU_TEST("lost memory is refused, and its tie makes the graph own it") {
  const Array x;
  std::optional<hf::GraphExec> exec;
  {
    Ints text(n, 4);
    const auto send = [&, from = text.data()](cudaStream_t s) {
      return cudaMemcpyAsync(x.data, from, bytes, cudaMemcpyHostToDevice, s);
    };
    test::refuses([&] { return hf::from_capture(send); }, {"pageable", "HostMemory<T>::adopt"});
    exec = hf::from_capture(send, {{"text", hf::HostMemory<int>::adopt(std::move(text))}})
               .instantiate();
  }
  const std::vector<Ints> reuse(100, Ints(n, -1));
  exec->run();
  CHECK(x.read() == Ints(n, 4));
}

GPU_TEST("every address in a tie follows bind and subgraph") {
  const auto first = hf::DeviceMemory<int>::copy_of(Ints(8, 1));
  const auto second = hf::DeviceMemory<int>::copy_of(Ints(8, 2));
  const auto work = [&](cudaStream_t s) {
    add_pair<<<1, 4, 0, s>>>({10, first.data() + 4, first.data()});
    add<<<1, 2, 0, s>>>(first.data() + 5, 100);
    cudaMemsetAsync(first.data() + 1, 0, sizeof(int), s);
  };
  const hf::Graph graph = hf::from_capture(work, {{"x", first}});
  hf::GraphExec exec = graph.instantiate();
  exec.bind(graph.find<hf::DeviceBuffer<int>>("x"), second);
  exec.run();
  const Ints expected{2, 0, 2, 2, 12, 112, 112, 12};
  CHECK(test::to_host(second) == expected);

  for (const auto& options : test::both_ways) {
    hf::GraphBuilder g;
    const auto outer = g.upload(Ints(8, 2));
    g.subgraph(graph, {{"x", outer}});
    exec = g.instantiate(options);
    exec.run();
    CHECK(exec.read(outer) == expected);
  }
  CHECK(test::to_host(first) == Ints(8, 1));
}

GPU_TEST("check_bounds stops an imported kernel at the end of its allocation") {
  const Array x;
  hf::GraphExec exec = hf::from_capture([&](cudaStream_t s) {
                         gather<<<1, 1, 0, s>>>(x.data);
                       }).instantiate({.check_bounds = true});
  CHECK_THROWS_WITH(exec.run(), doctest::Contains("gather"));
}

GPU_TEST("a capture that breaks or throws leaves all usable") {
  const Array x;
  const auto on_per_thread = [&] { add<<<1, n, 0, cudaStreamPerThread>>>(x.data, 1); };
  test::refuses<hf::CudaError>(
      [&] {
        return hf::from_capture(
            [&](cudaStream_t) { add<<<1, n, 0, cudaStreamLegacy>>>(x.data, 1); });
      },
      {"broke its capture", "the stream that it is given"});
  test::refuses<hf::CudaError>(
      [&] {
        return hf::from_capture(
            [&] { on_per_thread(), cudaStreamSynchronize(cudaStreamPerThread); });
      },
      {"broke its capture"});
  CHECK_THROWS_AS(std::ignore = hf::from_capture([&] {
                    on_per_thread();
                    throw std::out_of_range("mine");
                  }),
                  std::out_of_range);
  test::refuses([&] { return hf::from_capture([] {}); }, {"recorded nothing", "per-thread"});
  test::refuses([&] { return hf::from_native(nullptr); }, {"null"});
  cudaGetLastError();
  hf::from_capture(on_per_thread).instantiate().run();
  CHECK(x.read()[0] == 1);
}
