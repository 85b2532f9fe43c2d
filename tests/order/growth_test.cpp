// Shapes on which a careless algorithm takes exponential or quadratic time.
#include <ctime>

#include "exec/built_graph.hpp"
#include "ir/values.hpp"
#include "support/plans.hpp"

using Builder = hf::GraphBuilder;
using test::kernel;

namespace {

/// Whether `work(n)` takes under 8^1.5 times the processor time of `work(n / 8)`: halfway between
/// linear and quadratic, on any machine. Other processes can only add time, so the best try counts.
bool grows_gently(const std::function<void(std::size_t)>& work, std::size_t n = 20'000) {
  const auto time_for = [&](std::size_t size) {
    const std::clock_t start = std::clock();
    work(size);
    return static_cast<double>(std::clock() - start);
  };
  work(8);  // compiles the kernels
  const double small = std::min(time_for(n / 8), time_for(n / 8));
  for (int tries = 0; tries < 2; ++tries) {
    if (time_for(n) < 22.6 * small) return true;
  }
  return false;
}

}  // namespace

TEST_CASE("the measure of growth tells quadratic work from linear") {
  volatile std::size_t sum = 0;
  const auto count_to = [&](std::size_t end) {
    for (std::size_t i = 0; i < end; ++i) sum = sum + 1;
  };
  CHECK(grows_gently([&](std::size_t n) { count_to(10'000 * n); }, 8000));
  CHECK_FALSE(grows_gently([&](std::size_t n) { count_to(n * n); }, 8000));
}

TEST_CASE("a graph that doubles at each level is counted, and refused, before it is copied") {
  Builder first;
  first.kernel(kernel("touch"), {}, first.device_buffer<int>(1));
  hf::Graph graph = first.build();
  std::size_t most_held = 0;
  test::refuses(
      [&] {
        for (int level = 0; level < 40; ++level) {
          Builder g;
          g.subgraph(graph);
          g.subgraph(graph);
          graph = g.build();
          most_held =
              std::max(most_held, hf::detail::Internals::inside(graph)->outline().nodes.size());
        }
      },
      {"limit of 4000000"});
  CHECK(most_held < 50'000);
}

TEST_CASE("a large nested graph is whole when it is used") {
  Builder inner;
  const auto data = inner.device_buffer<int>(1).named("data");
  inner.kernel(kernel("add"), {}, data, 1, 1);
  hf::Graph graph = inner.build();
  for (int level = 0; level < 14; ++level) {
    Builder g;
    const auto shared = g.device_buffer<int>(1).named("data");
    for (int i = 0; i < 2; ++i) g.subgraph(graph, {{"data", shared}});
    graph = g.build();
  }
  REQUIRE_FALSE(hf::detail::Internals::inside(graph)->outline().deferred.empty());
  const auto plan = test::unfused(graph);
  CHECK(plan.schedules[0].size() == 1U << 14U);
  CHECK(std::ranges::count_if(plan.schedules[0],
                              [](const auto& step) { return step.after.empty(); }) == 1);
}

TEST_CASE("a derived value that is used twice at each level is recorded and computed once") {
  int calls = 0;
  Builder inner;
  auto value = hf::derive([](int one) { return one; }, inner.param(1));
  const auto deepen = [&] {
    value = hf::derive([&](int a, int b) { return ++calls, (a + b) % 1000; }, value, value);
  };
  for (int level = 1; level < 64; ++level) deepen();
  const auto data = inner.device_buffer<int>(1);
  inner.kernel(kernel("add"), {}, data, value, 1).writes(data);
  Builder g;
  g.subgraph(inner.build());
  const hf::Graph graph = g.build();
  CHECK(test::contains(graph.explain(), "add"));

  const hf::detail::ir::Recording& recording = *test::written(graph).recording;
  const hf::detail::Value result =
      evaluate(recording, {recording.initial_values}, recording.operation(2).operands[1]);
  CHECK(*static_cast<const int*>(result.object.get()) == (std::uint64_t{1} << 63U) % 1000);
  CHECK(calls == 63);

  deepen();
  test::refuses([&] { inner.kernel(kernel("add"), {}, data, value, 1); }, {"limit of 64"});
}

TEST_CASE("a loop with an edge for each of many buffers is explained and drawn") {
  const auto work = [](std::size_t count) {
    Builder g;
    const hf::Kernel touch = kernel("touch");
    std::vector<hf::DeviceBuffer<int>> buffers(count);
    for (auto& buffer : buffers) g.kernel(touch, {}, buffer = g.device_buffer<int>(1));
    g.repeat(2, [&](Builder& body) {
      for (const auto& buffer : buffers) body.kernel(touch, {}, buffer);
    });
    g.kernel(touch, {}, buffers.back().named("last"));
    const hf::Graph graph = g.build();
    CHECK(test::contains(graph.explain(), "writes last, which that node wrote"));
    CHECK(test::contains(graph.to_dot(), "[label=\" last\"]"));
  };
  CHECK(grows_gently(work));
}

TEST_CASE("scratch is shared in a long pipeline that lies beside another") {
  const auto work = [](std::size_t count) {
    Builder g;
    const hf::Kernel assign = kernel("assign");
    const auto beside = g.device_buffer<int>(1);
    g.kernel(assign, {}, g.scratch<int>(1), beside, 1);
    for (std::size_t i = 0; i < count; ++i) g.kernel(kernel("touch"), {}, beside);
    auto last = g.device_buffer<int>(1);
    for (std::size_t i = 0; i < count; ++i) {
      const auto next = g.scratch<int>(1);
      g.kernel(assign, {}, next, std::exchange(last, next), 1);
    }
    CHECK(test::optimized(g.build()).layout.device_bytes == 5 * 256);
  };
  CHECK(grows_gently(work));
}

TEST_CASE("each of many layers' buffers is found by its path") {
  const auto work = [](std::size_t count) {
    Builder layer;
    layer.kernel(kernel("touch"), {}, layer.device_buffer<int>(1).named("bias"));
    const hf::Graph inner = layer.build();
    Builder g;
    for (std::size_t i = 0; i < count; ++i) g.subgraph(inner).named(std::to_string(i));
    const hf::Graph graph = g.build();
    std::size_t right = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const auto found = graph.find<hf::DeviceBuffer<int>>(std::to_string(i) + "/bias");
      right += hf::detail::Internals::inside(found).handle.index == i ? 1U : 0U;
    }
    CHECK(right == count);
  };
  CHECK(grows_gently(work));
}
