// Execs that time their candidates, and that swap in new plans.
#include <cstring>
#include <thread>

#include "core/parallel.hpp"
#include "exec/exec.hpp"
#include "lifetime/background.hpp"
#include "support/gpu.hpp"
#include "support/loop_styles.hpp"
#include "support/random_chain.hpp"

namespace {

using Floats = hf::DeviceBuffer<float>;
using test::contains;

hf::GraphExec with_all_alternatives(const hf::Graph& graph) {
  using namespace hf::detail;
  optimize::Goal goal = test::all_alternatives;
  goal.gpu = cuda::current_architecture();
  return Internals::make<hf::GraphExec>(
      exec::Exec::create(*Internals::inside(graph), goal, nullptr, {}));
}

/// Runs both from the same contents until the first has settled. Returns the launch that differs.
std::optional<int> first_difference(hf::GraphExec& tuned, hf::GraphExec& plain,
                                    const std::vector<Floats>& buffers) {
  std::vector<std::vector<float>> start, expected;
  for (const Floats& buffer : buffers) start.push_back(plain.read(buffer));
  plain.run();
  for (const Floats& buffer : buffers) expected.push_back(plain.read(buffer));
  for (int launch = 0; launch < 2 || (launch <= 32 && contains(tuned.explain(), "Still tuning"));
       ++launch) {
    for (std::size_t i = 0; i < buffers.size(); ++i) tuned.write(buffers[i], start[i]);
    tuned.run();
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      if (std::memcmp(tuned.read(buffers[i]).data(), expected[i].data(), 4 * expected[i].size()) !=
          0)
        return launch;
    }
  }
  CHECK_FALSE(contains(tuned.explain(), "Still tuning"));
  return std::nullopt;
}

/// Six additions, which fuse.
struct Additions {
  explicit Additions(std::shared_ptr<int> kept = nullptr) {
    hf::GraphBuilder g;
    x = g.device_buffer<int>(2000);
    for (int i = 0; i < 6; ++i)
      nodes.push_back(g.kernel(test::kernel("add"), hf::cover(2000), x, 1 << i, 2000));
    if (kept) nodes[0].keep(std::move(kept));
    exec = g.instantiate();
  }
  int added_by_a_launch() {
    exec.write(x, Ints(2000));
    exec.run();
    const Ints values = exec.read(x);
    CHECK(values == Ints(2000, values[0]));
    return values[0];
  }
  hf::DeviceBuffer<int> x;
  std::vector<hf::Node> nodes;
  hf::GraphExec exec;
};

}  // namespace

GPU_TEST("kernels in many styles keep their bits in every candidate") {
  hf::detail::core::in_parallel(std::size(test::styles), [](std::size_t i) {
    const hf::Graph graph = test::graph_for(test::styles[i]);
    hf::GraphExec tuned = with_all_alternatives(graph),
                  plain = graph.instantiate({.optimize = false});
    CHECK_MESSAGE(
        first_difference(tuned, plain, {graph.find<Floats>("first"), graph.find<Floats>("second")})
                .value_or(-1) == -1,
        test::styles[i].body);
    CHECK_MESSAGE(!contains(tuned.explain(), "not timed"), tuned.explain());
  });
}

GPU_TEST(
    "random chains keep their bits in every candidate, with misaligned memory and after changes") {
  constexpr unsigned each = 5;
  const std::size_t first = test::setting("HOLDFAST_TEST_FIRST", 0) / each;
  hf::detail::core::in_parallel(
      test::setting("HOLDFAST_TEST_CHAINS", 60) / each, [&](std::size_t i) {
        const test::RandomKernels kernels(static_cast<unsigned>(first + i));
        for (auto seed = static_cast<unsigned>((first + i) * each); seed < (first + i + 1) * each;
             ++seed) {
          const test::RandomChain chain(kernels, seed);
          std::array execs{with_all_alternatives(chain.graph),
                           chain.graph.instantiate({.optimize = false})};
          const Floats& moved = chain.buffers[seed % 4];
          std::vector<float> values = execs[1].read(moved);
          values.insert(values.begin(), 0);
          for (hf::GraphExec& exec : execs)
            exec.bind(moved, hf::DeviceMemory<float>::copy_of(values).slice(1, moved.size()));
          CHECK_MESSAGE(first_difference(execs[0], execs[1], chain.buffers).value_or(-1) == -1,
                        "seed ", seed);
          if (seed % 3 != 0 || chain.nodes.empty()) continue;
          for (hf::GraphExec& exec : execs) {
            exec.set(chain.size, 1 + static_cast<int>(seed * 7919 % 100'000) % chain.n);
            exec.set_enabled(chain.nodes[seed % chain.nodes.size()], false);
          }
          for (int round = 0; round < 2; ++round, hf::drain(), execs[0].wait())
            CHECK_MESSAGE(first_difference(execs[0], execs[1], chain.buffers).value_or(-1) == -1,
                          "seed ", seed);
        }
      });
}

GPU_TEST("an exec makes no launch of its own, and the next one starts with its choice") {
  if (test::checks_bounds()) return;
  // No earlier run has this size in the cache.
  const auto extra = static_cast<std::size_t>(std::chrono::system_clock::now().time_since_epoch() /
                                              std::chrono::seconds(1) % 100'000);
  constexpr int n = 1 << 22;
  hf::GraphBuilder g;
  const auto x = g.device_buffer<int>(n + extra);
  g.kernel(test::kernel("add"), hf::cover(n), x, 1, n);
  const hf::Graph graph = g.build();
  hf::GraphExec exec = graph.instantiate();
  CHECK(contains(exec.explain(), "Still tuning"));
  for (int i = 0; i < 32; ++i) exec.run();
  CHECK(exec.read(x.first(n)) == Ints(n, 32));
  const std::string text = exec.explain();
  REQUIRE_MESSAGE(contains(text, "Tuned: the quickest"), text);
  const std::size_t runs = text.find("  runs ");

  hf::drain();
  const std::string next = graph.instantiate().explain();
  CHECK(contains(next, "the cache remembers"));
  CHECK(contains(next, text.substr(runs, text.find(':', runs) - runs)));
  CHECK_FALSE(contains(graph.instantiate({.tune = false}).explain(), "Tune"));
}

GPU_TEST(
    "host nodes run once a launch while candidates take turns, and an error goes to its launch") {
  hf::GraphBuilder g;
  const auto x = g.device_buffer<int>(1 << 22);
  g.kernel(test::kernel("add"), hf::cover(1 << 22), x, 1, 1 << 22);
  Ints seen;
  g.host(
      [&](std::span<const int> value) {
        seen.push_back(value[0]);
        if (value[0] % 3 == 0) throw std::runtime_error("a third");
      },
      g.download(x.first(1)));
  hf::GraphExec exec = g.instantiate();
  const hf::Stream stream;
  for (int i = 1; i <= 40; ++i) {
    const hf::Launch launch = exec.launch(stream);
    i % 3 == 0 ? [&] { CHECK_THROWS_WITH(launch.wait(), doctest::Contains("a third")); }()
               : launch.wait();
    CHECK(seen.back() == i);
  }
}

GPU_TEST(
    "a switch is fused again in the background, and switching back and forth then costs nothing") {
  if (test::checks_bounds()) return;
  Additions additions;
  hf::GraphExec& exec = additions.exec;
  exec.set_enabled(additions.nodes[2], false);
  CHECK(contains(exec.explain(), "voided a proof"));
  for (int i = 0; i < 2; ++i) CHECK(additions.added_by_a_launch() == 63 - 4);
  hf::drain();
  exec.wait();
  CHECK(contains(exec.explain(), "5 nodes became 1 kernel"));
  std::size_t lowerings = 0;
  for (int i = 0; i < 100; ++i) {
    if (i == 80) lowerings = test::lowerings(exec);
    exec.set_enabled(additions.nodes[2], i % 2 == 0);
    CHECK(additions.added_by_a_launch() == (i % 2 == 0 ? 63 : 63 - 4));
  }
  CHECK(test::lowerings(exec) == lowerings);
}

GPU_TEST("threads switch and launch while plans come and go") {
  Additions additions;
  std::atomic<int> launches = 0;
  {
    const std::jthread launcher([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++launches) additions.exec.run();
    });
    for (std::size_t round = 0; round < 16; ++round) {
      for (std::size_t i = 1; i < 5; ++i)
        additions.exec.set_enabled(additions.nodes[i], (round >> (i - 1) & 1U) != 0);
      for (const int before = launches; launches < before + 20;) std::this_thread::yield();
      if (round % 4 != 0) hf::drain();
    }
  }
  for (int off = 0; off < 16; ++off) {
    for (std::size_t i = 1; i < 5; ++i)
      additions.exec.set_enabled(additions.nodes[i], (off >> (i - 1) & 1) == 0);
    CHECK(additions.added_by_a_launch() == 63 - 2 * off);
  }
}

GPU_TEST("no launch waits while a plan is compiled behind a busy GPU, and its exec may die") {
  auto kept = std::make_shared<int>();
  const std::weak_ptr watched = kept;
  std::optional<Additions> additions(std::in_place, std::move(kept));
  const hf::Stream busy, stream;
  test::Gate gate;
  gate.hold(busy);
  additions->exec.set_enabled(additions->nodes[1], false);
  for (int i = 0; i < 10; ++i) {
    additions->exec.launch(stream).wait();
    if (i == 5) hf::detail::lifetime::wait_for_background();
  }
  CHECK(contains(additions->exec.explain(), "is ready") != test::checks_bounds());
  gate.open();
  additions->exec.wait();
  additions->exec.set_enabled(additions->nodes[4], false);
  for (int i = 0; i < 2; ++i) additions->exec.run();
  additions.reset();
  hf::drain();
  CHECK(watched.expired());
}
