#include <numeric>
#include <random>

#include "support/gpu.hpp"

using test::kernel;
using test::refuses;

namespace {

Ints counting(std::size_t count, int first = 0) {
  Ints values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

/// Random nodes on windows of three buffers, and the same on the CPU.
class RandomWindows {
 public:
  explicit RandomWindows(unsigned seed)
      : random_(seed), size_(std::array{64, 5000, 300'000}.at(seed % 3)) {
    for (int i = 0; i < 3; ++i) {
      model.push_back(counting(static_cast<std::size_t>(size_), 1000 * i));
      buffers.push_back(g_.device_buffer(model.back()));
    }
    for (auto& param : params) param = g_.param(0);
    for (auto left = 3 + random_() % 8; left > 0; --left) {
      if (random_() % 6 != 0) {
        add_node(g_);
        continue;
      }
      g_.repeat(2, [&](hf::GraphBuilder& body) { add_node(body); });
      steps_.push_back(steps_.back());
    }
    graph = g_.build();
  }

  /// Draws an offset and a length, and runs the model.
  std::array<int, 2> next() {
    const auto draw = [&] {
      return random_() % 5 == 0 ? 0
                                : static_cast<int>(random_() % static_cast<unsigned>(size_ / 3));
    };
    values_ = {draw(), draw()};
    for (const auto& step : steps_) step();
    return values_;
  }

  hf::Graph graph;
  std::vector<hf::DeviceBuffer<int>> buffers;
  std::array<hf::Param<int>, 2> params;
  std::vector<Ints> model;

 private:
  struct Window {
    hf::DeviceBuffer<int> handle;
    std::function<std::span<int>()> values;
  };

  Window window(std::size_t buffer) {
    const int scale = static_cast<int>(random_() % 3);
    const auto handle = scale == 0 ? buffers[buffer].first(params[1])
                                   : buffers[buffer].slice(scale * params[0], params[1]);
    return {handle, [=, this] {
              return std::span(model[buffer])
                  .subspan(static_cast<std::size_t>(scale) * static_cast<std::size_t>(values_[0]),
                           static_cast<std::size_t>(values_[1]));
            }};
  }

  void add_node(hf::GraphBuilder& g) {
    const std::size_t which = random_() % 3;
    const Window to = window(which);
    const Window from = window((which + 1 + random_() % 2) % 3);
    const auto each = [&](auto formula) {
      steps_.emplace_back([=] {
        for (std::size_t i = 0; i < to.values().size(); ++i)
          to.values()[i] = formula(to.values()[i], from.values()[i], static_cast<int>(i));
      });
    };
    const auto copied = [](int, int other, int) { return other; };
    const auto added = [](int own, int, int) { return own + 3; };
    switch (random_() % 7) {
      case 0:
        g.fill(to.handle.as<unsigned>(), 7U);
        return each([](int, int, int) { return 7; });
      case 1:
        g.copy(to.handle, from.handle);
        return each(copied);
      case 2:
        g.copy(to.handle, g.upload(g.download(from.handle)));
        return each(copied);
      case 3:
        g.transform(to.handle, "[](int a, int b, int i) { return (a ^ b) % 9973 + i; }", to.handle,
                    from.handle, hf::element_index);
        return each([](int own, int other, int i) { return (own ^ other) % 9973 + i; });
      case 4: {
        hf::GraphBuilder inner;
        const auto n = inner.param(0);
        const auto port = inner.port<int>("data", n, 1U << 20U);
        inner.kernel(kernel("add"), hf::cover(port.count()), port, 3, n);
        g.subgraph(inner.build(), {{port, to.handle}, {n, params[1]}});
        return each(added);
      }
      default:
        g.kernel(kernel("add"), hf::cover(to.handle.count()), to.handle, 3, to.handle.count());
        return each(added);
    }
  }

  std::mt19937 random_;
  int size_;
  hf::GraphBuilder g_;
  std::array<int, 2> values_{};
  std::vector<std::function<void()>> steps_;
};

}  // namespace

GPU_TEST("random graphs on windows agree with the CPU, and queued launches keep their sizes") {
  const hf::Stream stream;
  for (unsigned seed = 0; seed < test::setting("HOLDFAST_TEST_SEEDS", 45); ++seed) {
    CAPTURE(seed);
    RandomWindows random(seed);
    std::array execs{random.graph.instantiate(), random.graph.instantiate({.optimize = false})};
    for (int launch = 0; launch < 6; ++launch) {
      const auto values = random.next();
      for (hf::GraphExec& exec : execs) {
        for (const std::size_t i : {0U, 1U}) exec.set(random.params.at(i), values.at(i));
        exec.launch(stream);
      }
    }
    for (hf::GraphExec& exec : execs) {
      for (std::size_t i = 0; i < 3; ++i) CHECK(exec.read(random.buffers[i]) == random.model[i]);
    }
  }
}

GPU_TEST(
    "write and read take a window as last set, and a bad size runs nothing and spoils nothing") {
  hf::GraphBuilder g;
  const auto n = g.param(500);  // too long
  const auto in = g.upload(g.host_buffer<int>(100).slice(n / 2, n)).named("in");
  const auto runs = g.device_buffer<int>(1);
  const auto seen = std::make_shared<Ints>();
  g.kernel(kernel("add"), {}, runs, 1, 1);
  g.host(
      [seen](std::span<const int> values) {
        seen->insert(seen->end(), values.begin(), values.end());
      },
      g.download(in));
  for (const hf::InstantiateOptions& options : test::both_ways) {
    seen->clear();
    hf::GraphExec exec = g.instantiate(options);
    refuses([&] { exec.run(); }, {"slice(250, 500)", "100 elements"});
    const hf::Stream stream;
    test::Gate gate;
    exec.set(n, 0);
    exec.run();
    gate.hold(stream);
    for (const int length : {2, 3}) {
      exec.set(n, length);
      exec.write(exec.find<hf::DeviceBuffer<int>>("in"),
                 counting(static_cast<std::size_t>(length), 10 * length));
      exec.launch(stream);
    }
    refuses([&] { exec.write(in, {1}); }, {"1 element", "the 3"});
    refuses([&] { return exec.memory(in); }, {"window"});
    refuses([&] { exec.bind(in, hf::DeviceMemory<int>::borrow(nullptr, 0)); }, {"window"});
    exec.set(n, 68);
    refuses([&] { exec.launch(stream); }, {"slice(34, 68)"});
    exec.set(n, 2);
    gate.open();
    CHECK(exec.read(in) == Ints{30, 31});
    CHECK(*seen == Ints{20, 21, 30, 31, 32});
    CHECK(exec.read(runs) == Ints{3});
  }
}

GPU_TEST("a port of varying size takes any memory that is long enough") {
  hf::GraphBuilder g;
  const auto n = g.param(3);
  const auto port = g.port<int>("x", n, 1000);
  g.fill(port, 5);
  g.fill(port.first(n / 2 * 2).as<long>(), 0);
  hf::GraphExec exec = g.instantiate();
  const auto memory = hf::DeviceMemory<int>::copy_of({1, 1, 1, 1});
  refuses([&] { exec.bind(port, memory.slice(1, 3)); }, {"alignment of 8"});
  exec.bind(port, memory);
  exec.run();
  CHECK(test::to_host(memory) == Ints{0, 0, 5, 1});
  CHECK(test::to_host(memory.as<float>().as<int>()) == Ints{0, 0, 5, 1});
  exec.set(n, 5);
  refuses([&] { exec.run(); }, {"\"x\"", "needs 5 elements", "bound to 4"});
  refuses([&] { return exec.read(port); }, {"needs 5"});
  exec.bind(port, hf::DeviceMemory<int>::allocate(2000));
  exec.run();
  CHECK(exec.read(port) == Ints{0, 0, 0, 0, 5});
}

GPU_TEST("kernels, transforms and captures take mapped memory and windows of memory") {
  const auto table = hf::DeviceMemory<int>::copy_of(counting(10));
  hf::GraphBuilder g;
  const auto at = g.param(0);
  const auto host = g.host_buffer({1, 2, 3});
  const auto out = g.device_buffer<int>(3);
  g.kernel(kernel("add"), {.block = 3}, hf::mapped(host), 10, 3);
  g.capture(
      [](cudaStream_t stream, int* to, const int* from) {
        return cudaMemcpyAsync(to, from, 12, cudaMemcpyDefault, stream);
      },
      out, table.slice(at, 3));
  g.transform(out, "[](int a, int b) { return a + b; }", out, hf::mapped(host));
  hf::GraphExec exec = g.instantiate();
  exec.run();
  exec.set(at, 7);
  exec.run();
  CHECK(exec.read(out) == Ints{28, 30, 32});
  CHECK(exec.read(table.slice(at, 3)) == Ints{7, 8, 9});
  exec.bind(host, hf::HostMemory<int>::adopt(Ints(3)));
  refuses([&] { exec.run(); }, {"pageable"});
}
