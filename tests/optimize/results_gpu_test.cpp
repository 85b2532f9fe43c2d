// What each pass makes must behave as the nodes it replaces.
#include <bit>
#include <chrono>
#include <cstring>
#include <ctime>
#include <numeric>
#include <random>
#include <thread>

#include "support/gpu.hpp"
#include "support/plans.hpp"

using test::kernel;

GPU_TEST("fused and unfused floating-point results have the same bits") {
  for (const std::size_t n : {1000U, 300'001U}) {
    std::vector<float> values(n);
    std::mt19937 random(1);
    std::ranges::generate(values,
                          [&] { return std::uniform_real_distribution(-3.0F, 3.0F)(random); });
    hf::GraphBuilder g;
    const auto x = g.device_buffer(values);
    const auto t = g.scratch<float>(n);
    const auto wide = g.scratch<double>(n);
    const auto y = g.device_buffer<float>(n);
    g.fill(y, 0.3F);
    g.transform(t, "[](float a, float b) { return a * b; }", x, 1.0000001F);
    g.transform(y, "[](float a, float b) { return a + b; }", t,
                y);  // would contract with the product
    g.transform(t, "[] { return 0.7f; }");
    g.transform(wide, "[](float a, float b) { return std::exp(a) / (1.0 + b * b); }", t, y);
    g.transform(y, "[](double a, float b) { return a - sinf(b); }", wide, y);
    const hf::Graph graph = g.build();
    REQUIRE(test::contains(graph.explain(), "6 element-wise nodes became 1 kernel"));
    std::vector<std::vector<float>> results;
    for (const auto& options : test::both_ways) {
      hf::GraphExec exec = graph.instantiate(options);
      exec.run();
      results.push_back(exec.read(y));
    }
    CHECK(std::ranges::equal(results[0], results[1], {}, std::bit_cast<unsigned, float>,
                             std::bit_cast<unsigned, float>));
    const float last = values.back() * 1.0000001F + 0.3F;
    CHECK(results[0].back() ==
          doctest::Approx(std::exp(0.7) / (1 + last * last) - std::sin(last)).epsilon(1e-4));
  }
}

GPU_TEST("small copies and fills are right at every size and alignment") {
  constexpr std::size_t n = 9000;
  std::vector<unsigned char> source(n);
  std::iota(source.begin(), source.end(), 1);
  for (const std::size_t pieces : {1U, 9U, 200U}) {
    hf::GraphBuilder g;
    const auto from = g.host_buffer(source);
    const auto to = g.device_buffer<unsigned char>(n * pieces);
    const auto shorts = g.device_buffer<short>(40 * pieces);
    const auto longs = g.host_buffer<long>(3);
    std::vector<unsigned char> expected(n * pieces);
    std::vector<short> expected_shorts(40 * pieces);
    for (std::size_t i = 0; i < pieces; ++i) {
      const std::size_t count = i % 3 == 0 ? 8191 - i : i;
      g.copy(to.slice(i * n + i % 17, count), from.slice(i % 5 * 4, count));
      std::memcpy(&expected[i * n + i % 17], &source[i % 5 * 4], count);
      g.fill(shorts.slice(i * 40 + i % 9, 31 - i % 4), 0x1234 + i);
      std::fill_n(&expected_shorts[i * 40 + i % 9], 31 - i % 4, 0x1234 + i);
    }
    g.fill(longs, 0x0102030405060708);
    hf::GraphExec exec = g.instantiate();
    exec.run();
    CHECK(exec.read(to) == expected);
    CHECK(exec.read(shorts) == expected_shorts);
    CHECK(exec.read(longs) == std::vector<long>(3, 0x0102030405060708));
  }
}

GPU_TEST("an overlapped chain keeps its order when links are disabled or cover nothing") {
  const hf::Kernel slow = hf::compile(R"(
    __global__ void slow(int* __restrict__ out, const int* __restrict__ in, int delay) {
      const int value = __ldg(in);
      for (const long long start = clock64(); clock64() - start < delay;) {}
      *out = value + 1;
    })")
                              .kernel("slow");
  hf::GraphBuilder g;
  const auto a = g.device_buffer<int>(1);
  const auto b = g.device_buffer<int>(1);
  const auto threads = g.param(1);
  std::vector<hf::Node> links;
  for (int i = 0; i < 20; ++i) {
    g.kernel(slow, {}, b, a, 40'000);
    links.push_back(g.kernel(kernel("add"), hf::cover(threads), b, 100, 1));
    g.kernel(slow, {}, a, b, 0);
  }
  hf::GraphExec exec = g.instantiate();
  const auto step = [&] {
    exec.write(a, {0});
    exec.run();
    return exec.read(a)[0];
  };
  CHECK(step() == 2040);
  exec.set(threads, 0);
  CHECK(step() == 40);
  exec.set(threads, 1);
  for (std::size_t i = 0; i < 10; ++i) exec.set_enabled(links[2 * i], false);
  CHECK(step() == 1040);
  CHECK(test::lowerings(exec) == 1);
}

namespace {

struct Polled {
  hf::GraphExec exec;
  hf::DeviceBuffer<int> value;
  hf::Graph graph;
};

/// Three times over: add one on the GPU, then `step` on the host.
Polled polled(const std::function<void(int&)>& step) {
  hf::GraphBuilder g;
  const auto value = g.device_buffer<int>(1);
  for (int i = 0; i < 3; ++i) {
    g.kernel(kernel("add"), {}, value, 1, 1);
    const auto seen = g.download(value);
    g.host([step](std::span<int> v) { step(v[0]); }, seen);
    g.copy(value, seen);
  }
  return {g.instantiate({.poll_host_nodes = true}), value, g.build()};
}

}  // namespace

GPU_TEST("polled steps run in order, and a throwing one does not hang its launch") {
  auto [exec, value, graph] = polled([](int& v) {
    if (v == 15) throw std::range_error("fifteen");
    v *= 2;
  });
  exec.run();
  CHECK(exec.read(value) == Ints{14});
  CHECK_THROWS_AS(exec.run(), std::range_error);
  CHECK(exec.read(value) == Ints{17});
  exec.run();
  CHECK(exec.read(value) == Ints{150});
}

GPU_TEST("a polled exec that is destroyed in flight finishes its launches") {
  std::atomic<int> calls{0};
  const hf::Stream stream;
  test::Gate gate;
  {
    Polled made = polled([&](int&) { ++calls; });
    gate.hold(stream);
    for (int i = 0; i < 5; ++i) made.exec.launch(stream);
  }
  gate.open();
  stream.wait();
  CHECK(calls == 15);
  hf::drain();
}

GPU_TEST("a polled exec uses no CPU while nothing is in flight") {
  Polled made = polled([](int&) {});
  made.exec.run();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(400));
  CHECK(std::clock() - before <
        CLOCKS_PER_SEC / 10);  // a spinning thread would use four times this
}

GPU_TEST("polling never enters a capture") {
  const hf::Stream stream;
  std::atomic<int> calls{0};
  Polled made = polled([&](int&) { ++calls; });
  const test::RawExec replay(test::capture(stream, [&] { made.exec.launch(stream); }));
  made = {};  // and its polling thread with it
  replay.run(stream, 2);
  CHECK(calls == 6);
}

GPU_TEST("kernels of one name that were assembled together stay apart") {
  constexpr int count = 30;
  const hf::Graph graph = test::chain_of_modules(count);
  hf::GraphExec exec = graph.instantiate();
  unsigned expected = 0;
  for (int launch = 0; launch < 8; ++launch) {
    exec.run();
    for (unsigned i = 0; i < count; ++i) expected = 3 * expected + i;
  }
  CHECK(exec.read(graph.find<hf::DeviceBuffer<unsigned>>("x"))[0] == expected);
}
