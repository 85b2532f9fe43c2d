// What an exec updates and what it refuses, decided without a GPU.
#include "exec/changes.hpp"
#include "exec/checks.hpp"
#include "support/plans.hpp"

using namespace hf::detail;
using test::refuses;

namespace {

exec::IndexedPlan indexed(const hf::GraphBuilder& g,
                          optimize::Level level = optimize::Level::none) {
  return exec::IndexedPlan(test::optimized(g.build(), {level}));
}

ir::Id id(const auto& handle) { return Internals::inside(handle).index; }

/// The nodes of the steps that would be written again.
Ints updated(exec::Changes& changes, const exec::IndexedPlan& plan) {
  Ints nodes;
  changes.apply([&](lower::StepIndex at) {
    for (const ir::Id node : plan.plan.schedules[at.scope][at.step].members)
      nodes.push_back(static_cast<int>(node));
  });
  std::ranges::sort(nodes);
  return nodes;
}

}  // namespace

TEST_CASE("a change updates each step that uses it once, through bodies and derived arguments") {
  hf::GraphBuilder g;
  const auto a = g.device_buffer<int>(4);
  const auto b = g.device_buffer<int>(4);
  const auto value = g.param(1);
  g.fill(a, value);
  g.fill(b, 0);
  g.repeat(2, [&](hf::GraphBuilder& body) {
    body.fill(b, hf::derive([](int v) { return v + 1; }, value));
  });
  const auto plan = indexed(g);
  exec::Changes changes(plan);
  CHECK(changes.empty());
  changes.note_param(id(value));
  changes.note_param(id(value));
  CHECK(updated(changes, plan) == Ints{0, 2});
  CHECK(changes.empty());
  changes.note_buffer(region_of(b).handle.index);
  CHECK(updated(changes, plan) == Ints{1, 2});

  changes.note_param(id(value));
  CHECK_THROWS(changes.apply([](lower::StepIndex) { throw std::runtime_error("refused"); }));
  CHECK(updated(changes, plan) == Ints{0, 2});
}

TEST_CASE("switching a subgraph updates all its nodes, and a merged step is updated whole") {
  hf::GraphBuilder inner;
  for (int i = 0; i < 2; ++i) inner.fill(inner.device_buffer<int>(4), i);
  hf::GraphBuilder g;
  const hf::Node alone = g.fill(g.device_buffer<int>(4), 1);
  const hf::Node both = g.subgraph(inner.build());
  const auto plain = indexed(g);
  exec::Changes changes(plain);
  changes.note_switch(id(both));
  CHECK(updated(changes, plain).size() == 2);

  const auto merged = indexed(g, optimize::Level::full);
  exec::Changes of_merged(merged);
  of_merged.note_switch(id(alone));
  CHECK(updated(of_merged, merged).size() == 3);
}

TEST_CASE("a binding or a write that does not fit is refused") {
  hf::GraphBuilder g;
  const auto buffer = g.host_buffer<int>(2);
  const auto scratch = g.scratch<int>(2);
  const auto uploaded = g.upload({1, 2});
  g.fill(buffer, 1);
  const auto plan = indexed(g);
  std::array<int, 3> ints{};
  std::array<float, 2> floats{};
  const auto bind = [&](const auto& to, const auto& memory) {
    return
        [=, &plan] { return check_bind(plan, region_of(to), region_of(memory), Where::current()); };
  };
  const auto two = hf::HostMemory<int>::borrow(ints.data(), 2);
  CHECK(bind(buffer, two)().bytes == 8);
  refuses(bind(buffer, hf::HostMemory<int>::borrow(ints.data(), 3)), {"the memory has 3"});
  refuses(bind(buffer.slice(0, 1), two.slice(0, 1)), {"not a slice"});
  refuses(bind(buffer, hf::HostMemory<const int>(two)), {"the memory is const"});
  refuses(bind(buffer, hf::HostMemory<float>::borrow(floats.data(), 2)), {"holds float"});
  refuses(bind(uploaded, two), {"takes DeviceMemory"});
  refuses(bind(scratch, two), {"is scratch"});

  const auto write = [&](const auto& to, const Contents& contents) {
    return [=, &plan] {
      return exec::check_write(plan.recording(), region_of(to), contents, Where::current());
    };
  };
  const auto source = write(uploaded, {ints.data(), 2, type_of<int>})();
  CHECK(plan.recording().buffers[source->buffer].source.has_value());
  refuses(write(buffer, {ints.data(), 3, type_of<int>}), {"cannot write 3 elements"});
  refuses(write(buffer, {floats.data(), 2, type_of<float>}), {"elements of float"});
  refuses(write(hf::HostBuffer<const int>(buffer), {ints.data(), 2, type_of<int>}), {"read-only"});
}

TEST_CASE("two buffers may overlap unless one is bound and one is written") {
  hf::GraphBuilder g;
  const auto written = g.device_buffer<int>(4);
  g.copy(written, g.device_buffer<int>(4));
  g.copy(written, g.device_buffer<int>(4));
  const auto plan = indexed(g);
  const auto check = [&](const std::vector<exec::Extent>& extents) {
    check_overlaps(plan, extents, Where::current());
  };
  CHECK_NOTHROW(check({{0, 16, 0, true}, {16, 32, 1, true}, {16, 32, 2, true}}));
  CHECK_NOTHROW(check({{0, 16, 0, false}, {8, 24, 1, false}}));
  refuses([&] { check({{0, 16, 0, false}, {15, 31, 1, true}}); }, {"overlapping memory"});
  refuses([&] { check({{0, 99, 1, true}, {4, 8, 2, false}, {50, 66, 0, false}}); },
          {"overlapping"});
}
