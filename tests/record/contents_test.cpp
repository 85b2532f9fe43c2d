// What a builder takes, and how long it keeps it.
#include <cstring>
#include <memory_resource>
#include <set>

#include "support/plans.hpp"

namespace {

template <class Range>
std::string uploaded(Range&& range) {
  hf::GraphBuilder g;
  g.upload(std::forward<Range>(range));
  const hf::detail::ir::Buffer buffer = test::written(g.build()).recording->buffers[0];
  return {static_cast<const char*>(buffer.initial.get()), buffer.bytes};
}

const void* storage(const hf::GraphBuilder& g) {
  return test::written(g.build()).recording->buffers.back().initial.get();
}

}  // namespace

TEST_CASE("text ends in exactly one NUL, and other ranges are taken as they are") {
  const std::string expected("abc\0", 4);
  const char* const pointer = "abc";
  CHECK(uploaded("abc") == expected);
  CHECK(uploaded(pointer) == expected);
  CHECK(uploaded(std::string("abc")) == expected);
  CHECK(uploaded(std::string_view("abcdef", 3)) == expected);
  CHECK(uploaded(expected) == expected);
  CHECK(uploaded(std::string_view()) == std::string(1, '\0'));
  CHECK(uploaded(std::vector{'a', 'b'}) == "ab");
  CHECK(uploaded(std::set{'b', 'a'}) == "ab");
}

TEST_CASE("an rvalue container is moved in, unless its storage could be somebody else's") {
  hf::GraphBuilder g;
  Ints values(100);
  const void* const address = values.data();
  g.device_buffer(values);
  CHECK(storage(g) != address);
  g.device_buffer(std::span(values));
  CHECK(storage(g) != address);
  g.device_buffer(std::move(values));
  CHECK(storage(g) == address);

  std::pmr::monotonic_buffer_resource arena;
  std::pmr::vector<int> in_arena(100, &arena);
  const void* const arena_address = in_arena.data();
  g.host_buffer(std::move(in_arena));
  CHECK(storage(g) != arena_address);
}

TEST_CASE("a graph keeps what it uses, and does not change when its builder goes on") {
  const test::Lifetime all;
  int pretend = 0;
  hf::Graph graph;
  {
    hf::GraphBuilder g;
    const auto declared = hf::DeviceMemory<int>::adopt(all.token(), &pretend, 1);
    const hf::Node node = g.host([token = all.token()] {}).keep(all.token()).reads(declared);
    g.param(std::shared_ptr(all.token()));
    graph = g.build();
    const std::string before = graph.explain();
    node.named("renamed").writes(g.upload({1}));
    CHECK(graph.explain() == before);
  }
  CHECK(all.releases() == 0);
  graph = {};
  CHECK(all.releases() == 4);
}

TEST_CASE("a body may be mutable, move-only, a plain function or empty") {
  using Builder = hf::GraphBuilder;
  static int calls = 0;
  Builder g;
  const auto flag = g.device_buffer<int>(1);
  void (*const plain)(Builder&) = [](Builder&) { ++calls; };
  g.switch_on(
      flag, [n = 0](Builder&) mutable { calls += ++n; }, *plain, std::function<void(Builder&)>());
  g.branch(flag, [owned = std::make_unique<int>(1)](auto&) { calls += *owned; }, plain);
  CHECK(calls == 4);
  CHECK(test::written(g.build()).schedules.size() == 6);
}
