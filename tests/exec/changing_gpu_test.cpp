// set, write, bind and set_enabled: a launch sees what was set before it, and nothing later.
#include <numeric>
#include <thread>

#include "support/gpu.hpp"

using test::both_ways;
using test::kernel;
using test::refuses;

namespace {

Ints log_of(int count) {
  Ints log(static_cast<std::size_t>(count) + 1);
  std::iota(log.begin() + 1, log.end(), 0);
  log[0] = count;
  return log;
}

}  // namespace

GPU_TEST(
    "10,000 queued launches on several streams each see their own value, from one instantiation") {
  constexpr int launches = 10'000;
  for (const auto& options : both_ways) {
    hf::GraphBuilder g;
    const auto log = g.device_buffer<int>(launches + 1);
    const auto value = g.param(-1);
    g.kernel(kernel("append"), {}, log, value);
    hf::GraphExec exec = g.instantiate(options);
    const std::array<hf::Stream, 3> streams;
    for (int i = 0; i < launches; ++i) {
      exec.set(value, i);
      exec.launch(streams.at(static_cast<std::size_t>(i / 7 % 3)));
    }
    CHECK(exec.read(log) == log_of(launches));
    CHECK(test::lowerings(exec) == 1);
  }
}

GPU_TEST("writes and host params never reach a launch that is already queued") {
  constexpr int launches = 2000;
  for (const auto& options :
       {hf::InstantiateOptions{}, {.optimize = false}, {.poll_host_nodes = true}}) {
    hf::GraphBuilder g;
    const auto logs =
        std::array{g.device_buffer<int>(launches + 1), g.device_buffer<int>(launches + 1),
                   g.device_buffer<int>(launches + 1)};
    const auto inputs = std::array{g.upload({-1}), g.device_buffer<int>(1),
                                   g.upload(hf::HostMemory<int>::adopt(Ints{-1}))};
    for (std::size_t i = 0; i < 3; ++i)
      g.kernel(kernel("append_from"), {}, logs.at(i), inputs.at(i));
    const auto pinned = g.host_buffer<int>(1);
    const auto text = g.param(std::string());
    Ints seen{launches};
    g.host(
        [&](std::span<const int> value, const std::string& same) {
          seen.push_back(std::to_string(value[0]) == same ? value[0] : -1);
        },
        pinned, text);
    hf::GraphExec exec = g.instantiate(options);
    const std::array<hf::Stream, 2> streams;
    for (int i = 0; i < launches; ++i) {
      exec.write(pinned, {-5});
      for (const auto& input : inputs) exec.write(input, {i});
      exec.write(pinned, {i});
      exec.set(text, std::to_string(i));
      exec.launch(streams.at(static_cast<std::size_t>(i / 3 % 2)));
    }
    for (const auto& log : logs) CHECK(exec.read(log) == log_of(launches));
    CHECK(seen == log_of(launches));
  }
}

GPU_TEST("threads that share streams keep each exec's writes and launches in order") {
  constexpr int launches = 25'000;  // the driver alone loses about one order in 30,000
  const std::array<hf::Stream, 3> streams;
  std::atomic<int> right{0};
  const auto work = [&](std::size_t first_stream) {
    hf::GraphBuilder g;
    const auto input = hf::DeviceMemory<int>::allocate(1);
    g.host([&, n = 0](std::span<const int> value) mutable { right += value[0] == n++ ? 1 : 0; },
           g.download(input));
    hf::GraphExec exec = g.instantiate();
    for (int i = 0; i < launches; ++i) {
      exec.write(input, {i});
      exec.launch(streams.at((first_stream + static_cast<std::size_t>(i)) % streams.size()));
    }
    exec.wait();
  };
  {
    std::array<std::jthread, 8> threads;
    for (std::size_t t = 0; t < threads.size(); ++t) threads.at(t) = std::jthread(work, t);
  }
  CHECK(right == 8 * launches);
}

GPU_TEST("changing, launching, moving and destroying never wait for the GPU") {
  const hf::Stream stream;
  test::Gate gate;
  hf::GraphBuilder g;
  const auto port = g.port<int>("port", 2);
  const auto large = g.upload(Ints(1 << 20));
  const auto value = g.param(1);
  const hf::Node node = g.kernel(kernel("add"), {}, port, value, 1);
  g.copy_2d(large.slice(0, 2), port, {.width = 1, .height = 2});  // so that each bind lowers again
  hf::GraphExec exec = g.instantiate();
  const std::array memories{hf::DeviceMemory<int>::allocate(2), hf::DeviceMemory<int>::allocate(2)};

  gate.hold(stream);
  for (int i = 0; i < 4; ++i) {
    exec.bind(port, memories.at(static_cast<std::size_t>(i % 2)));
    exec.set(value, 1 << i);
    exec.set_enabled(node, i != 2);
    exec.write(large, Ints(1 << 20, i));
    CHECK_FALSE(exec.launch(stream).done());
    exec = hf::GraphExec(std::move(exec));
  }
  exec = {};
  gate.open();
  stream.wait();
  CHECK(test::to_host(memories[0]) == Ints{1, 0});
  CHECK(test::to_host(memories[1]) == Ints{10, 0});
}

GPU_TEST("a factory's exec and param work after the builder is gone") {
  const auto make = [] {
    hf::GraphBuilder g;
    const auto step = g.param<short>(1).named("step");
    g.kernel(kernel("add"), {}, g.device_buffer<int>(1).named("total"), step, 1);
    return std::pair{g.instantiate(), step};
  };
  auto made = make();
  hf::GraphExec& exec = made.first;
  exec.set(made.second, 5);
  exec.run();
  exec.set(exec.find<hf::Param<short>>("step"), 20);
  refuses([&] { exec.set(made.second, 70'000); }, {"\"step\"", "70000 does not fit in short"});
  refuses([&] { exec.set(make().second, 1); }, {"belongs to another graph"});
  exec.run();
  CHECK(exec.read(exec.find<hf::DeviceBuffer<int>>("total")) == Ints{25});
}

GPU_TEST("params shape a launch, and a value that cannot is refused at set") {
  for (const auto& options : both_ways) {
    hf::GraphBuilder g;
    const auto count = g.device_buffer<int>(1);
    const auto threads = g.param(0L);
    const auto block = g.param(4U);
    g.fill(count, 0);
    g.kernel(kernel("count_threads"), hf::cover({threads, 3}, {block, 2}), count);
    hf::GraphExec exec = g.instantiate(options);
    for (const auto& [wanted, launched] : {std::pair{0, 0}, {5, 32}, {0, 0}, {9, 48}}) {
      exec.set(threads, wanted);
      exec.run();
      CHECK(exec.read(count) == Ints{launched});
    }
    refuses([&] { exec.set(threads, -1); }, {"grid.x is -1"});
    exec.run();
    CHECK(exec.read(count) == Ints{48});
    CHECK(test::lowerings(exec) == 1);
  }
}

GPU_TEST("a derived argument follows bind and set") {
  struct Job {
    int* out;
    int value;
  };
  hf::GraphBuilder g;
  const auto out = g.device_buffer<int>(2);
  const auto position = g.param(0);
  g.kernel(hf::compile("struct Job { int* out; int value; }; __global__ void k(Job job) { *job.out "
                       "= job.value; }")
               .kernel("k"),
           {}, hf::derive([](int* data, int at) { return Job{data + at, at + 1}; }, out, position));
  hf::GraphExec exec = g.instantiate();
  exec.run();
  const auto own = exec.memory(out);
  exec.bind(out, hf::DeviceMemory<int>::allocate(2));
  exec.set(position, 1);
  exec.run();
  CHECK(test::to_host(own) == Ints{1, 0});
  CHECK(exec.read(out) == Ints{0, 2});
}

GPU_TEST("bindings are checked at launch, so two buffers can be swapped") {
  hf::GraphBuilder g;
  const auto in = g.port<int>("in", 2);
  const auto out = g.device_buffer<int>(2).named("out");
  const auto temporary = g.scratch<int>(2);
  g.copy(temporary, in);
  g.transform(out, "[](int x) { return 2 * x; }", temporary);
  hf::GraphExec exec = g.instantiate();
  refuses([&] { exec.run(); }, {"\"in\"", "not bound"});
  refuses([&] { exec.bind(in, hf::DeviceMemory<int>::allocate(3)); }, {"2 elements", "has 3"});
  refuses([&] { exec.bind(out, hf::DeviceMemory<const int>::allocate(2)); }, {"const"});
  refuses([&] { exec.bind(out.slice(0, 1), hf::DeviceMemory<int>::allocate(1)); },
          {"whole buffer"});
  refuses([&] { std::ignore = exec.read(temporary); }, {"scratch"});

  auto a = hf::DeviceMemory<int>::copy_of({1, 2});
  auto b = exec.memory(out);
  exec.bind(in, b);
  refuses([&] { exec.run(); }, {"overlapping", "\"in\"", "\"out\""});
  for (int i = 0; i < 3; ++i, std::swap(a, b)) {
    exec.bind(in, a);
    exec.bind(out, b);
    exec.run();
  }
  CHECK(exec.read(out) == Ints{8, 16});
}

GPU_TEST("an update that CUDA refuses lowers again, and buffers keep their contents") {
  const hf::Stream stream;
  for (auto options : both_ways) {
    options.tune = false;  // or each of these launches has a graph of its own
    hf::GraphBuilder g;
    const auto runs = g.device_buffer<int>(1);
    const auto to = g.device_buffer<int>(1);
    const auto host = g.host_buffer<int>(1);
    g.kernel(kernel("add"), {}, runs, 1, 1);
    g.copy(to, runs);
    g.copy(host, to);
    hf::GraphExec exec = g.instantiate(options);
    exec.launch(stream);
    void* pooled = nullptr;
    CUDA_OK(cudaMallocAsync(&pooled, sizeof(int), stream));
    stream.wait();
    exec.bind(to, hf::DeviceMemory<int>::adopt(std::shared_ptr<void>(pooled, cudaFree),
                                               static_cast<int*>(pooled), 1));
    exec.launch(stream);
    exec.bind(host, hf::HostMemory<int>::adopt(Ints(1)));
    exec.run();
    CHECK(exec.read(host) == Ints{3});
    CHECK(test::lowerings(exec) > 1);
  }
}

GPU_TEST("any node can be disabled, and the rest keep their order") {
  hf::GraphBuilder inner;
  inner.kernel(kernel("add"), {}, inner.port<int>("mark", 1), 1, 1);
  for (const auto& options : both_ways) {
    hf::GraphBuilder g;
    const auto marks = g.device_buffer<int>(8);
    const auto mark = [&](std::size_t i) { return marks.slice(i, 1); };
    const auto one = g.device_buffer({1});
    const auto on_host = g.host_buffer<int>(1);
    g.fill(marks, 0);
    g.fill(on_host, 0);
    const std::vector nodes{
        g.kernel(kernel("add"), {}, mark(0), 1, 1),
        g.copy(mark(1), one),
        g.fill(mark(2), 1),
        g.transform(mark(3), "[](int x) { return x; }", one),
        g.capture([](cudaStream_t s, int* to) { return cudaMemsetAsync(to, 1, 1, s); }, mark(4)),
        g.subgraph(inner.build(), {{"mark", mark(5)}}),
        g.branch(
            one, [&](hf::GraphBuilder& body) { body.fill(mark(6), 1); },
            [&](hf::GraphBuilder& body) { body.fill(mark(6), 9); }),
        g.host([](std::span<int> value) { value[0] = 1; }, on_host)};
    g.copy(mark(7), on_host);
    hf::GraphExec exec = g.instantiate(options);
    for (std::size_t off = 0; off <= nodes.size(); ++off) {
      Ints expected;
      for (std::size_t i = 0; i < nodes.size(); ++i)
        exec.set_enabled(nodes[i], expected.emplace_back(i != off) != 0);
      exec.run();
      CHECK(exec.read(marks) == expected);
    }
  }
}

GPU_TEST("execs of one graph run at once on many threads, and share its closure safely") {
  hf::GraphBuilder g;
  const auto total = g.device_buffer<int>(1);
  const auto step = g.param(0);
  g.kernel(kernel("add"), {}, total, step, 1);
  int calls = 0;  // not atomic: the closure is never entered twice at once
  g.host([&] {
    const int before = calls;
    std::this_thread::yield();
    calls = before + 1;
  });
  const hf::Graph graph = g.build();
  Ints totals(6);
  {
    std::vector<std::jthread> threads;
    for (std::size_t t = 0; t < totals.size(); ++t) {
      threads.emplace_back([&, t] {
        hf::GraphExec exec = graph.instantiate({.poll_host_nodes = t % 3 == 0});
        const hf::Stream stream;
        exec.set(step, t);
        for (int i = 0; i < 200; ++i) exec.launch(stream);
        totals[t] = exec.read(total)[0];
      });
    }
  }
  CHECK(totals == Ints{0, 200, 400, 600, 800, 1000});
  CHECK(calls == 1200);
}

GPU_TEST("a read is whole while another thread keeps launching") {
  hf::GraphBuilder g;
  const auto data = g.device_buffer<int>(1 << 18);
  g.kernel(kernel("add"), hf::cover(data.size()), data, 1, data.size());
  const auto seen = g.download(data);
  hf::GraphExec exec = g.instantiate();
  const std::jthread launcher([&](const std::stop_token& stop) {
    const hf::Stream stream;
    for (hf::Launch last; !stop.stop_requested();) std::exchange(last, exec.launch(stream)).wait();
  });
  for (int i = 0; i < 100; ++i) {
    const Ints values = i % 2 == 0 ? exec.read(data) : exec.read(seen);
    CHECK(std::ranges::min(values) == std::ranges::max(values));
  }
}
