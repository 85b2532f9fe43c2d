#include "support/gpu.hpp"
#include "support/random_loops.hpp"

using Builder = hf::GraphBuilder;
using test::kernel;
using test::refuses;

GPU_TEST("branch and switch_on run the body that the GPU chooses") {
  for (const auto& options : test::both_ways) {
    Builder g;
    const auto flag = g.device_buffer<bool>(1);
    const auto index = g.device_buffer<long>(1);
    const auto out = g.device_buffer<int>(3);
    const auto set = [&](std::size_t at, int value) {
      return [=](Builder& body) { body.fill(out.slice(at, 1), value); };
    };
    g.fill(out, 0);
    g.branch(flag, set(0, 1), set(0, 2));
    g.branch(flag, set(1, 1));
    g.switch_on(index, set(2, 10), [](Builder&) {}, set(2, 12));
    hf::GraphExec exec = g.instantiate(options);
    const auto run = [&](bool is_set, long chosen) {
      exec.write(flag, {is_set});
      exec.write(index, {chosen});
      exec.run();
      return exec.read(out);
    };
    CHECK(run(true, 0) == Ints{1, 1, 10});
    CHECK(run(false, 2) == Ints{2, 0, 12});
    for (const long none : {1L, 3L, -1L, 1L << 32}) CHECK(run(true, none)[2] == 0);
  }
}

GPU_TEST("loops nest, test first, take params, and instantiate any number of times") {
  Builder g;
  const auto total = g.device_buffer<int>(1);
  const auto i = g.device_buffer<int>(1);
  const auto more = g.device_buffer<int>(1);
  const auto outer = g.param(3);
  const auto limit = g.param(4);
  const auto step = g.param(1);
  g.fill(total, 0);
  g.repeat(outer, [&](Builder& round) {
    round.fill(i, 0);
    round.kernel(kernel("less_than"), {}, more, i, limit);
    round.while_loop(more, [&](Builder& body) {
      body.repeat(2, [&](Builder& twice) { twice.kernel(kernel("add"), {}, total, step, 1); });
      body.kernel(kernel("add"), {}, i, 1, 1);
      body.kernel(kernel("less_than"), {}, more, i, limit);
    });
  });
  const hf::Graph graph = g.build();
  std::array execs{graph.instantiate(), graph.instantiate(),
                   graph.instantiate({.optimize = false})};
  for (hf::GraphExec& exec : execs) {
    for (const auto& [a, b, c] : {std::array{3, 4, 1}, {0, 4, 1}, {5, 0, 1}, {2, 5, 7}}) {
      exec.set(outer, a);
      exec.set(limit, b);
      exec.set(step, c);
      exec.run();
      CHECK(exec.read(total) == Ints{a * b * c * 2});
    }
    refuses([&] { exec.set(outer, -1); }, {"count is -1"});
    CHECK(test::lowerings(exec) == 1);
  }
}

GPU_TEST("bodies nest as deep as the stated limit") {
  Builder g;
  const auto total = g.device_buffer<int>(1);
  const auto nest = [&](const auto& self, Builder& builder, int depth) -> void {
    if (depth == 0) return void(builder.kernel(kernel("add"), {}, total, 1, 1));
    builder.repeat(depth % 4 == 0 ? 2 : 1, [&](Builder& body) { self(self, body, depth - 1); });
  };
  nest(nest, g, 16);
  hf::GraphExec exec = g.instantiate();
  exec.run();
  CHECK(exec.read(total) == Ints{16});
}

GPU_TEST("a body refuses pageable memory, and names the node") {
  Builder g;
  const auto host = g.host_buffer<int>(1);
  const auto device = g.device_buffer({5});
  g.repeat(1, [&](Builder& body) { body.copy(host, device).named("out"); });
  hf::GraphExec exec = g.instantiate();
  exec.bind(host, hf::HostMemory<int>::adopt(Ints(1)));
  refuses([&] { exec.run(); }, {"\"out\"", "pageable"});
  exec.bind(host, hf::HostMemory<int>::allocate(1));
  exec.run();
  CHECK(exec.read(host) == Ints{5});
}

GPU_TEST("nested subgraphs have fresh state, tied params and loops of their own") {
  Builder inner;
  const auto x = inner.port<int>("x", 1);
  const auto calls = inner.device_buffer<int>(1).named("calls");
  inner.repeat(
      2, [&](Builder& body) { body.kernel(kernel("add"), {}, x, body.param(1).named("step"), 1); });
  inner.kernel(kernel("add"), {}, calls, 1, 1);
  const hf::Graph add_twice = inner.build();

  Builder middle;
  const auto y = middle.port<int>("y", 1);
  const auto step = middle.param(10);
  middle.subgraph(add_twice, {{x, y}, {"step", step}}).named("tied");
  middle.subgraph(add_twice, {{x, y}}).named("free");

  Builder g;
  const auto data = g.device_buffer<int>(2);
  g.subgraph(middle.build(), {{y, data.slice(0, 1)}, {step, 100}}).named("a");
  g.subgraph(middle.build(), {{y, data.slice(1, 1)}}).named("b");
  hf::GraphExec exec = g.instantiate();
  exec.set(exec.find<hf::Param<int>>("b/free/step"), 3);
  exec.run();
  CHECK(exec.read(data) == Ints{202, 26});
  CHECK(exec.read(exec.find<hf::DeviceBuffer<int>>("a/tied/calls")) == Ints{1});
}

GPU_TEST("loops that share nothing all end, in several execs on several streams at once") {
  const std::array<hf::Stream, 3> streams;
  for (unsigned seed = 0; seed < test::setting("HOLDFAST_TEST_LOOPS", 100); ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    hf::GraphBuilder g;
    const auto counters = test::add_random_loops(g, random);
    std::array execs{g.instantiate(), g.instantiate({.optimize = false}), g.instantiate()};
    constexpr int launches = 6;
    for (std::size_t i = 0; i < launches * execs.size(); ++i)
      execs.at(i % 3).launch(streams.at((i + i / 9) % 3));
    int wrong = 0;
    for (hf::GraphExec& exec : execs) {
      exec.wait();
      for (const auto& [counter, runs] : counters)
        wrong += exec.read(counter)[0] != launches * runs ? 1 : 0;
    }
    CHECK(wrong == 0);
  }
}
