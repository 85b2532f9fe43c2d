#include "support/plans.hpp"

using Builder = hf::GraphBuilder;
using test::are_unordered;
using test::is_before;
using test::kernel;
using test::refuses;

namespace {

/// Two independent halves: one writes `out` from `in`, one counts in a buffer of its own.
hf::Graph make_layer() {
  Builder g;
  const auto in = g.port<int>("in", 2);
  const auto out = g.port<int>("out", 2);
  g.copy(out, in).named("move");
  g.kernel(kernel("add"), {}, g.device_buffer<int>(1).named("count"),
           g.param<short>(1).named("step"), 1)
      .named("tick");
  return g.build();
}

}  // namespace

TEST_CASE("order is inferred after inlining, so a subgraph holds back only what it must") {
  for (const hf::Order order : {hf::Order::inferred, hf::Order::manual}) {
    Builder g{order};
    const auto data = g.device_buffer<int>(6);
    const auto first =
        g.subgraph(make_layer(), {{"in", data.slice(0, 2)}, {"out", data.slice(2, 2)}})
            .named("first");
    const auto second =
        g.subgraph(make_layer(), {{"in", data.slice(2, 2)}, {"out", data.slice(4, 2)}})
            .named("second");
    hf::Graph graph;
    const auto node = [&](const char* name) { return graph.find<hf::Node>(name); };
    if (order == hf::Order::manual) {
      refuses([&] { return g.build(); }, {"race", "\"first/move\"", "\"second/move\""});
    } else {
      graph = g.build();
      CHECK(is_before(g, node("first/move"), node("second/move")));
      CHECK(are_unordered(g, node("first/tick"), node("second/tick")));
    }
    second.after(first);
    graph = g.build();
    CHECK(is_before(g, node("first/tick"), node("second/move")));
    CHECK(is_before(g, node("first/move"), node("second/tick")));
  }
}

TEST_CASE("an inner graph's stated order survives inlining, at any depth") {
  Builder inner{hf::Order::manual};
  const auto cell = inner.port<int>("cell", 1);
  const auto late = inner.fill(cell, 1).named("late");
  late.after(inner.fill(cell, 2).named("early"));
  Builder middle;
  const auto gate = middle.fill(middle.device_buffer<int>(1), 0).named("gate");
  middle.subgraph(inner.build()).after(gate);
  Builder g;
  g.repeat(2, [&](Builder& body) { body.subgraph(middle.build()); });
  const hf::Graph graph = g.build();
  CHECK(is_before(g, graph.find<hf::Node>("gate"), graph.find<hf::Node>("early")));
  CHECK(is_before(g, graph.find<hf::Node>("early"), graph.find<hf::Node>("late")));
}

TEST_CASE("a tie that does not fit is refused, and nothing is left behind") {
  const hf::Graph layer = make_layer();
  Builder g;
  const auto data = g.device_buffer<int>(2);
  const auto refuses_ties = [&](const std::vector<hf::Tie>& ties, std::string_view message) {
    refuses([&] { g.subgraph(layer, ties); }, {message});
  };
  refuses_ties({{"inn", data}},
               R"(no buffer is called "inn"; the names are: "in", "out", "count")");
  refuses_ties({{"in", data.slice(0, 1)}}, "sizes differ");
  refuses_ties({{"in", g.device_buffer<float>(2)}}, "element types differ");
  refuses_ties({{"in", g.host_buffer<int>(2)}}, "on the host");
  refuses_ties({{"out", hf::DeviceBuffer<const int>(data)}}, "read-only");
  refuses_ties({{"in", data}, {"in", data}}, "tied twice");
  refuses_ties({{"in", data}, {"out", data}}, "overlaps");
  refuses_ties({{"step", 70'000}}, "does not fit in short");
  refuses_ties({{"step", g.param(1.0)}}, "types differ");
  refuses_ties({{data, data}}, "another graph");
  CHECK(test::written(g.build()).recording->nodes.empty());

  Builder with_host;
  with_host.host([] {}).named("log");
  refuses([&] { g.repeat(1, [&](Builder& body) { body.subgraph(with_host.build()); }); },
          {"\"log\"", "body of a branch or loop"});
}

TEST_CASE("find takes a name or a path, and checks the type") {
  Builder g;
  const auto data = g.device_buffer<int>(4).named("count");
  data.slice(1, 2).named("middle");
  g.subgraph(make_layer(), {{"in", data.slice(0, 2)}}).named("a");
  g.subgraph(make_layer()).named("b");
  const hf::Graph graph = g.build();
  CHECK(graph.find<hf::DeviceBuffer<int>>("count").size() == 4);
  CHECK(graph.find<hf::DeviceBuffer<const int>>("middle").size() == 2);
  CHECK(graph.find<hf::DeviceBuffer<int>>("b/count").size() == 1);
  CHECK(graph.find<hf::DeviceBuffer<int>>("a/in").size() == 2);
  refuses([&] { return graph.find<hf::Param<short>>("step"); },
          {"2 params", "\"a/step\", \"b/step\""});
  refuses([&] { return graph.find<hf::Param<int>>("a/step"); },
          {"expected a param of int", "a param of short"});
  refuses([&] { return graph.find<hf::HostBuffer<int>>("count"); },
          {"expected a host buffer of int"});
}

TEST_CASE("nodes that conflict only once they are tied run in the order written") {
  Builder inner;
  const auto first = inner.fill(inner.port<int>("p", 1), 1).named("first");
  inner.fill(inner.port<int>("q", 1), 2).named("second");
  first.after(inner.fill(inner.device_buffer<int>(1), 3));
  Builder g;
  const auto cell = g.device_buffer<int>(1);
  g.subgraph(inner.build(), {{"p", cell}, {"q", cell}});
  const hf::Graph graph = g.build();
  CHECK(is_before(g, graph.find<hf::Node>("first"), graph.find<hf::Node>("second")));
}
