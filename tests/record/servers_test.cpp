// Events, joins, priorities and arenas, as far as they need no GPU.
#include "support/plans.hpp"

using test::contains;
using test::kernel;
using test::refuses;

TEST_CASE("an event's node is a barrier until it declares a buffer, and is in no body") {
  const hf::Event event;
  CHECK(event.done());
  hf::GraphBuilder g;
  const std::array buffers{g.device_buffer<int>(1), g.device_buffer<int>(1)};
  const std::array fills{g.fill(buffers[0], 1), g.fill(buffers[1], 1)};
  const hf::Node record = g.record(event).reads(buffers[0]);
  const hf::Node wait = g.wait_for(event);
  CHECK((test::is_before(g, fills[0], record) && test::are_unordered(g, fills[1], record)));
  CHECK((test::is_before(g, fills[1], wait) &&
         test::is_before(g, wait, g.fill(g.device_buffer<int>(1), 0))));
  refuses([&] { g.repeat(1, [&](hf::GraphBuilder& body) { body.record(event); }); },
          {"record", "body"});
  refuses([&] { return hf::Event::borrow(nullptr); }, {"null"});
  refuses([&] { g.embed(nullptr); }, {"null"});
}

TEST_CASE("a join orders only what names it") {
  for (const hf::Order order : {hf::Order::inferred, hf::Order::manual}) {
    hf::GraphBuilder g(order);
    const auto fill = [&] { return g.fill(g.device_buffer<int>(1), 0); };
    const std::array early{fill(), fill(), fill()};
    const hf::Node join = g.join(early[0], early[1]);
    const std::array late{fill().after(join), fill()};
    CHECK((test::is_before(g, early[0], late[0]) && test::is_before(g, early[1], late[0])));
    CHECK((test::are_unordered(g, early[2], late[0]) && test::are_unordered(g, early[0], late[1])));
    refuses([&] { hf::GraphBuilder().join(join); }, {"another graph"});
  }
}

TEST_CASE("a priority goes down into subgraphs and bodies, and keeps unlike kernels apart") {
  hf::GraphBuilder inner;
  const auto x = inner.device_buffer<int>(1);
  inner.kernel(kernel("add"), {}, x, 1, 1).priority(-1);
  inner.kernel(kernel("add"), {}, x, 1, 1);
  inner.kernel(kernel("add"), {}, x, 1, 1);
  hf::GraphBuilder g;
  g.repeat(2, [&](hf::GraphBuilder& body) { body.subgraph(inner.build()); }).priority(-3);
  const std::string text = g.build().explain();
  CHECK_MESSAGE((contains(text, "block 1, priority -1") && contains(text, "block 1, priority -3") &&
                 contains(text, "merged (fused): #3, #4\n") && contains(text, "priorities differ")),
                text);
  refuses([&] { g.fill(g.device_buffer<int>(1), 0).memoize(); }, {"only a capture"});
}

TEST_CASE("scratch_bytes counts scratch alone, as the optimiser lays it out") {
  hf::GraphBuilder g;
  const auto out = g.device_buffer<char>(1U << 20U);
  for (int i = 0; i < 3; ++i) {
    const auto work = g.scratch<char>(1U << 20U);
    g.copy(work, out);
    g.copy(out, work);
  }
  CHECK(g.build().scratch_bytes() == 1U << 20U);
  CHECK(g.build().scratch_bytes({.optimize = false}) == 3U << 20U);
}

TEST_CASE(
    "buffers that one line made are told apart, and a kernel takes a host buffer only mapped") {
  hf::GraphBuilder g;
  for (int i = 0; i < 3; ++i) g.fill(g.device_buffer<int>(1), 0);
  const std::string text = g.build().explain();
  CHECK((contains(text, "#2, 4 B") && contains(text, "#3, 4 B")));
  const auto host = g.host_buffer<int>(1);
  refuses([&] { g.kernel(kernel("touch"), {}, host); }, {"mapped"});
  refuses([&] { g.kernel(kernel("touch"), {}, hf::mapped(hf::HostBuffer<const int>(host))); },
          {"read-only"});
}
