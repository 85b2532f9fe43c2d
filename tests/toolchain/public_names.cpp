// Uses public names as a released program would. A change here needs an upgrade step in
// CHANGELOG.md.
#include <holdfast/holdfast.hpp>

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

using namespace holdfast;

namespace {

using Ints = std::vector<int>;

void expect(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) throw std::logic_error("failed at line " + std::to_string(where.line()));
}

constexpr std::array version{HOLDFAST_VERSION_MAJOR, HOLDFAST_VERSION_MINOR,
                             HOLDFAST_VERSION_PATCH};
static_assert(version >= std::array{0, 1, 0});
static_assert(std::is_base_of_v<std::runtime_error, Error> && std::is_base_of_v<Error, CudaError> &&
              std::is_base_of_v<Error, GraphError> && std::is_base_of_v<Error, CompileError>);
static_assert(std::is_same_v<DeviceBuffer<const int>::element_type, const int>);
static_assert(std::is_same_v<HostBuffer<const int>::value_type, int>);
static_assert(std::is_same_v<Param<int>::value_type, int>);
constexpr InstantiateOptions by_position{false, false};
constexpr InstantiateOptions by_name{.optimize = true, .poll_host_nodes = true};

Module make_module() {
  const CompileOptions options{.name = "released.cu",
                               .flags = {"-DONE=1"},
                               .include_dirs = {"."},
                               .headers = {{"total.cuh", "__device__ int total;"}},
                               .architecture = "sm_90",
                               .instantiate = {"add<int>"}};
  std::ignore = compile_file("/dev/null");
  return compile(R"(
    #include "total.cuh"
    template <class T> __global__ void add(T* data, T value, int n) {
      if (threadIdx.x < n) data[threadIdx.x] += value * ONE;
      total = n;
    })",
                 options);
}

struct Program {
  Program() {
    const Kernel add = module.kernel("add<int>");
    GraphBuilder inner{Order::manual};
    const auto port = inner.port<int>("port", 4);
    const auto amount = inner.param(0).named("amount");
    const Node first = inner.kernel(add, cover(4), port, amount, 4);
    inner.kernel(add, cover({4, 1}, {4, 1}), port, 0, 4).after(first).after(std::span(&first, 1));

    GraphBuilder g{Order::inferred};
    const Param<int> step = g.param(1).named("step");
    const DeviceBuffer<int> data = g.upload(Ints{1, 2, 3, 4}).named("data");
    const auto scratch = g.scratch<int>(data.size());
    const Shape shape{
        .grid = dim3(1), .block = {4, 1, 1}, .shared_bytes = 0, .cluster = 1, .cooperative = false};
    g.kernel(add, shape, data, derive([](int value) { return value * 10; }, step), 4).named("add");
    g.subgraph(inner.build(), {Tie{port, data}, Tie{"amount", step}});
    g.copy(scratch, data);
    g.copy_2d(data, scratch, Copy2D{.width = 2, .height = 2, .to_pitch = 2, .from_pitch = 2});
    g.transform(data, "[](int x, int y) { return x + y; }", data, g.device_buffer({100}));
    const auto flag = g.device_buffer<int>(1);
    const auto add_one = [&](GraphBuilder& body) { body.kernel(add, {}, data, 1, 1); };
    g.fill(flag, 1).keep(std::make_shared<int>()).reads(data).writes(flag);
    g.branch(flag, add_one, [](GraphBuilder&) {});
    g.switch_on(flag, [](GraphBuilder&) {}, add_one);
    g.while_loop(flag, [&](GraphBuilder& body) { body.fill(flag, 0); });
    g.repeat(2, add_one);
    g.capture([](cudaStream_t stream, int* last) { return cudaMemsetAsync(last, 0, 4, stream); },
              data.slice(3, 1));
    g.copy(g.host_buffer<int>(2), g.upload(g.host_buffer(Ints{1, 2})));
    g.host([](std::span<int> out) { ++out[0]; }, g.download(data).named("out"));
    graph = g.build();
  }

  Module module = make_module();
  Graph graph;
};

void check_without_gpu(const Program& program) {
  expect(program.graph.to_dot().starts_with("digraph") && !program.graph.explain(by_name).empty());
  expect(program.graph.find<HostBuffer<int>>("out").size() == 4);
  const std::vector<NodeInfo> nodes = program.graph.nodes();
  expect(nodes.back().kind == "host" && nodes.back().predecessors.at(0) != nodes.back().handle);
  const auto here = std::source_location::current();
  try {
    std::ignore = program.graph.find<Node>("absent", here);
    expect(false);
  } catch (const GraphError& error) {
    expect(std::string(error.what()).find(std::to_string(here.line())) != std::string::npos);
  }
  expect(CudaError("text", cudaErrorUnknown).code() == cudaErrorUnknown);
  set_error_handler(set_error_handler([](const std::exception_ptr&) {}));

  const auto shared = std::make_shared<Ints>(4);
  expect(HostMemory<int>::adopt(Ints(4)).slice(1, 2).size() == 2);
  expect(HostMemory<int>::adopt(shared, shared->data(), 4).data() == shared->data());
  expect(HostMemory<const int>::borrow(shared->data(), 4).size() == 4);

  const Profile profile{
      .entries = {Profile::Entry{.name = "a", .kind = "b", .start_us = 0, .duration_us = 1}},
      .total_us = 1,
      .notes = {"c"}};
  expect(!profile.table().empty() && !profile.trace().empty());
  profile.save_trace("/dev/null");

  GraphBuilder g;
  g.fill(g.device_buffer<float>(1).named("x"), g.param(1.0F));
  const std::string path = "public_names-" + std::to_string(getpid()) + ".hfg";
  g.build().save(path);
  expect(Graph::open(path).find<DeviceBuffer<float>>("x").size() == 1);
  expect(std::remove(path.c_str()) == 0);
}

void check_on_gpu(const Program& program) {
  const Stream stream;
  for (const InstantiateOptions& options : {by_position, by_name}) {
    GraphExec exec = program.graph.instantiate(options);
    const auto out = exec.find<HostBuffer<int>>("out");
    exec.run();
    expect(exec.read(out) == Ints{117, 113, 114, 0});
    exec.set(exec.find<Param<int>>("step"), 2);
    exec.set_enabled(exec.find<Node>("add"), false);
    exec.write(exec.find<DeviceBuffer<int>>("data"), {0, 0, 0, 0});
    exec.bind(out, HostMemory<int>::allocate(4));
    const Launch launch = exec.launch(stream);
    launch.wait();
    exec.wait();
    expect(launch.done() && exec.memory(out).data()[0] == 107);
    expect(exec.read(program.module.global<int>("total")) == Ints{1});
    expect(exec.profile().total_us > 0);
    expect(!exec.explain().empty());
  }

  GraphBuilder g;
  const DeviceMemory<int> memory = DeviceMemory<int>::copy_of({1, 2});
  g.fill(memory, 7);
  g.instantiate({.tune = false}).run();
  NativeGraph native = g.build().to_native();
  expect(native.get() != nullptr && cudaGraphDestroy(native.release()) == cudaSuccess);

  bool called = false;
  launch_host_func(stream.get(), [&] { called = true; });
  keep_alive(stream, memory);
  stream.wait();
  expect(called);
  drain();
}

}  // namespace

int main(int count, char** /*arguments*/) {
  const Program program;
  check_without_gpu(program);
  if (count > 1) return 0;
  if (int gpus = 0; cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
    const char* required = std::getenv("HOLDFAST_REQUIRE_GPU");
    return required != nullptr && *required == '1' ? 1 : 77;
  }
  check_on_gpu(program);
}
