// Shapes on which a careless algorithm takes exponential or quadratic time. HOLDFAST_TEST_GROWTH
// sets their size.
#include "ir/values.hpp"
#include "support/plans.hpp"

using Builder = hf::GraphBuilder;
using test::kernel;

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
  const std::size_t count = test::setting("HOLDFAST_TEST_GROWTH", 20'000);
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
}

TEST_CASE("scratch is shared in a long pipeline that lies beside another") {
  const std::size_t count = test::setting("HOLDFAST_TEST_GROWTH", 20'000);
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
}

TEST_CASE("each of many layers' buffers is found by its path") {
  const std::size_t count = test::setting("HOLDFAST_TEST_GROWTH", 20'000);
  Builder layer;
  layer.kernel(kernel("touch"), {}, layer.device_buffer<int>(1).named("bias"));
  const hf::Graph inner = layer.build();
  Builder g;
  for (std::size_t i = 0; i < count; ++i) g.subgraph(inner).named(std::to_string(i));
  const hf::Graph graph = g.build();
  std::size_t right = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto found = graph.find<hf::DeviceBuffer<int>>(std::to_string(i) + "/bias");
    right += hf::detail::Access::inside(found).handle.index == i ? 1U : 0U;
  }
  CHECK(right == count);
}
