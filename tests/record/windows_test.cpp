// Sizes that change, as far as that needs no GPU.
#include "ir/fused_kernel.hpp"
#include "ir/values.hpp"
#include "support/plans.hpp"

using test::contains;
using test::kernel;
using test::refuses;

namespace {

template <class A, class B>
concept Adds = requires(A a, B b) { a + b; };
static_assert(Adds<hf::Param<int>, unsigned> && Adds<long, hf::Param<std::size_t>>);
static_assert(!Adds<hf::Param<float>, int> && !Adds<hf::Param<int>, double> &&
              !Adds<hf::Param<bool>, int>);
static_assert(std::is_aggregate_v<hf::InstantiateOptions>);

/// Checks the last node's windows with the params' first values, as a launch would. Returns where
/// its first operand is: offset and size, in bytes.
std::pair<std::size_t, std::size_t> settled(const hf::GraphBuilder& g) {
  const hf::Graph graph = g.build();
  const auto& recording = *test::written(graph).recording;
  const hf::detail::ir::State state{.params = recording.initial_values, .recording = &recording};
  std::vector<hf::detail::ir::Operand> room;
  recording.nodes.back().operation->check_windows(state, room);
  const auto view = state.now(recording.nodes.back().operation->view(0));
  return {view.offset, view.bytes};
}

struct Bytes {
  std::size_t length(const auto& count) {
    g.fill(buffer.first(count), 0);
    return settled(g).second;
  }
  hf::GraphBuilder g;
  hf::DeviceBuffer<char> buffer = g.device_buffer<char>(1000).named("bytes");
};

}  // namespace

TEST_CASE("arithmetic on params is exact, and truncates") {
  Bytes bytes;
  const auto n = bytes.g.param(7);
  const auto huge = bytes.g.param(~std::uint64_t{0});
  CHECK(bytes.length((n + 1) * n - 6) == 50);
  CHECK(bytes.length(10 + (0 - n) / 2) == 7);
  CHECK(bytes.length(10 + (0 - n) % 4) == 7);
  CHECK(bytes.length(bytes.g.param(3U) - 5U + 4) == 2);
  CHECK(bytes.length(huge - (~std::uint64_t{0} - 9)) == 9);
  CHECK(bytes.length(hf::derive([](std::int64_t x) { return x * x; }, n + 1) / n) == 9);
  auto doubled = n + 0;
  for (int i = 0; i < 50; ++i) doubled = doubled + doubled;
  CHECK(bytes.length(doubled / (1LL << 50U)) == 7);

  refuses([&] { bytes.length(n / (n - 7)); }, {"7 / 0 divides by zero"});
  refuses([&] { bytes.length(huge * huge); }, {"does not fit"});
  refuses([&] { bytes.length(huge + 0); }, {"18446744073709551615 + 0 does not fit"});
  refuses([&] { bytes.length(hf::Param<int>() + 1); }, {"param is empty"});
}

TEST_CASE("a window is where its numbers say, and out of range even with a count of 0") {
  Bytes bytes;
  hf::GraphBuilder& g = bytes.g;
  const auto n = g.param(8);
  const auto at = [&](const auto& window) { return g.fill(window, 0), settled(g); };
  using Place = std::pair<std::size_t, std::size_t>;
  CHECK(at(bytes.buffer.slice(100, n)) == Place{100, 8});
  CHECK(at(bytes.buffer.slice(n, 20).slice(2, 10).slice(n, n - 6)) == Place{18, 2});
  CHECK(at(bytes.buffer.slice(n, 2 * n).as<int>().slice(1, 2)) == Place{12, 8});
  CHECK(at(bytes.buffer.slice(992 + n, 0)) == Place{1000, 0});
  CHECK(bytes.buffer.slice(100, n).size() == 900);
  CHECK(bytes.buffer.slice(n, 20).size() == 20);
  CHECK(bytes.length(bytes.buffer.first(2 * n).as<int>().count()) == 4);

  refuses([&] { at(bytes.buffer.slice(993 + n, 0)); }, {"slice(1001, 0)", "1000", "\"bytes\""});
  refuses([&] { at(bytes.buffer.first(n - 9)); }, {"slice(0, -1)"});
  refuses([&] { at(bytes.buffer.first(n).slice(4, 5)); }, {"slice(4, 5)", "the 8"});
  refuses([&] { at(bytes.buffer.first(n + 1).as<int>()); }, {"9 bytes", "elements of int"});
  refuses([&] { at(bytes.buffer.slice(n + 1, 8).as<int>()); }, {"from byte 9"});
  refuses([&] { return bytes.buffer.slice(1001, n); }, {"out of range"});
  refuses([&] { return bytes.buffer.slice(2, 8).as<int>(); }, {"alignment 4"});
  refuses([&] { return bytes.buffer.first(6).as<int>(); }, {"size is 4"});
}

TEST_CASE("sizes and overlaps of windows are checked as they are at a launch") {
  hf::GraphBuilder g;
  const auto x = g.device_buffer<int>(100);
  const auto n = g.param(10);
  const auto after = [&](const hf::Node&) { return settled(g); };
  CHECK(after(g.copy(x.first(n), x.slice(n, n))).second == 40);
  refuses([&] { after(g.copy(x.first(n), x.slice(n - 1, n))); }, {"overlaps"});
  refuses([&] { after(g.copy(x.first(n), x.slice(50, n + 1))); }, {"10 elements", "11 elements"});
  refuses([&] { after(g.transform(x.first(n), "[](int v) { return v; }", x.slice(n + 5, 1))); },
          {"a window of 1 element"});
  refuses([&] { after(g.copy_2d(x.first(n), x.slice(50, 50), {.width = 4, .height = 3})); },
          {"slice(0, 48)"});
  refuses([&] { g.copy(x.first(10), x.slice(50, 11)); }, {"sizes differ"});
}

TEST_CASE("a window is ordered as all that it might cover") {
  hf::GraphBuilder g;
  const auto x = g.device_buffer<int>(100);
  const auto n = g.param(1);
  const std::array nodes{g.fill(x.slice(0, 50), 1), g.fill(x.slice(50, n), 2),
                         g.fill(x.slice(99, 1), 3), g.fill(x.slice(n, 1), 4)};
  CHECK(test::are_unordered(g, nodes[0], nodes[1]));
  CHECK(test::is_before(g, nodes[1], nodes[2]));
  CHECK((test::is_before(g, nodes[0], nodes[3]) && test::is_before(g, nodes[2], nodes[3])));
}

TEST_CASE("windows go through ties and names") {
  hf::GraphBuilder inner;
  const auto length = inner.param(0).named("length");
  const auto port = inner.port<int>("data", length, 1000);
  inner.fill(port.slice(1, length - 1).named("tail"), 0);

  hf::GraphBuilder g;
  const auto at = g.param(5).named("at");
  g.subgraph(inner.build(), {{port, g.device_buffer<int>(64).named("x").slice(at, 30)},
                             {length, g.param(4).named("n")}});
  CHECK(settled(g) == std::pair<std::size_t, std::size_t>{24, 12});
  CHECK(contains(g.build().explain(), "x.slice(at, 30).first(n).slice(1, n - 1), at most 120 B"));
  g.fill(g.build().find<hf::DeviceBuffer<int>>("tail").first(2), 0);
  CHECK(settled(g) == std::pair<std::size_t, std::size_t>{24, 8});
}

TEST_CASE("kernels and transforms on windows fuse, unless one window moves against another") {
  const auto steps = [](bool moves_apart, bool transforms) {
    hf::GraphBuilder g;
    const auto x = g.device_buffer<int>(4U << 20U);
    const auto n = g.param(100);
    const auto at = g.param(0);
    for (const auto& window : {x.slice(at * 2, n), x.slice(at * (moves_apart ? 3 : 2), n)}) {
      transforms
          ? g.transform(window, "[](int v, size_t i) { return v + i; }", window, hf::element_index)
          : g.kernel(kernel("add"), hf::cover(window.count()), window, 1, window.count());
    }
    return test::optimized(g.build()).schedules[0].size();
  };
  for (const bool transforms : {false, true}) {
    CHECK(steps(false, transforms) == 1);
    CHECK(steps(true, transforms) == 2);
  }
}
