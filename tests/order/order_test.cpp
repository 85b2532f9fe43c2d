#include <random>

#include "order/schedule.hpp"
#include "support/plans.hpp"

using Builder = hf::GraphBuilder;
using test::are_unordered;
using test::is_before;
using test::kernel;
using test::refuses;

TEST_CASE("edges follow the data, and readers and disjoint slices are free") {
  Builder g;
  const auto data = g.device_buffer<int>(8);
  const auto left = g.kernel(kernel("touch"), {}, data.slice(0, 4));
  const auto right = g.fill(data.slice(4, 4), 1);
  const auto reader = g.kernel(kernel("look"), {}, data);
  const auto left_reader = g.kernel(kernel("look"), {}, data.slice(3, 1));
  const auto writer = g.kernel(kernel("touch"), {}, data.slice(2, 2));
  CHECK(are_unordered(g, left, right));
  CHECK(is_before(g, left, reader));
  CHECK(is_before(g, right, reader));
  CHECK(are_unordered(g, reader, left_reader));
  CHECK(are_unordered(g, right, left_reader));
  CHECK(is_before(g, reader, writer));
  CHECK(is_before(g, left_reader, writer));
}

TEST_CASE("memory conflicts by address, whichever handle names it") {
  std::array<int, 8> pretend{};
  const auto borrow = [&](std::size_t at) {
    return hf::DeviceMemory<int>::borrow(&pretend.at(at), 4);
  };
  Builder g;
  const auto low = g.fill(borrow(0), 1);
  const auto high = g.fill(borrow(4), 1);
  const auto middle = g.kernel(kernel("look"), {}, borrow(2).slice(0, 2));
  CHECK(are_unordered(g, low, high));
  CHECK(is_before(g, low, middle));
  CHECK(are_unordered(g, high, middle));
}

TEST_CASE("a function's signature says whether it reads or writes") {
  const auto frees_a_reader = [](const auto& add) {
    Builder g;
    const auto data = g.host_buffer<int>(1);
    const hf::Node node = add(g, data);
    return are_unordered(g, node, g.copy(g.device_buffer<int>(1), data));
  };
  CHECK(frees_a_reader(
      [](Builder& g, const auto& data) { return g.host([](std::span<const int>) {}, data); }));
  CHECK(frees_a_reader([](Builder& g, const auto& data) {
    return g.capture([](cudaStream_t, const int*) {}, data);
  }));
  CHECK(frees_a_reader(
      [](Builder& g, const auto& data) { return g.host([](auto) {}, data).reads(data); }));
  CHECK_FALSE(frees_a_reader(
      [](Builder& g, const auto& data) { return g.host([](std::span<int>) {}, data); }));
  CHECK_FALSE(
      frees_a_reader([](Builder& g, const auto& data) { return g.host([](auto) {}, data); }));
  CHECK_FALSE(frees_a_reader(
      [](Builder& g, const auto& data) { return g.capture([](cudaStream_t, int*) {}, data); }));
  CHECK_FALSE(frees_a_reader([](Builder& g, const auto& data) {
    return g.kernel(kernel("look"), {}, hf::derive([](const int* p) { return p; }, data));
  }));
}

TEST_CASE("a node that may hide effects is a barrier until it declares them") {
  struct Hiding {
    int* pointer;
  };
  const hf::Module module = hf::compile(R"(
    struct Hiding { int* pointer; };
    __global__ void with_struct(int*, Hiding hiding) { *hiding.pointer = 1; }
    __global__ void with_table(int** table) { **table = 1; }
    __global__ void with_pair(int*, float2, int3) {})");
  const auto check_barrier = [](const auto& add) {
    Builder g;
    const auto before = g.fill(g.device_buffer<int>(1), 1);
    const hf::Node node = add(g);
    const auto after = g.fill(g.device_buffer<int>(1), 1);
    CHECK(is_before(g, before, node));
    CHECK(is_before(g, node, after));
    node.writes(g.device_buffer<int>(1));
    CHECK(are_unordered(g, before, node));
    CHECK(are_unordered(g, node, after));
  };
  check_barrier([](Builder& g) { return g.kernel(kernel("nothing"), {}); });
  check_barrier([](Builder& g) { return g.host([] {}); });
  check_barrier([&](Builder& g) {
    return g.kernel(module.kernel("with_struct"), {}, g.device_buffer<int>(1), Hiding{});
  });
  check_barrier([&](Builder& g) {
    return g.kernel(module.kernel("with_table"), {}, g.device_buffer<int*>(1));
  });
}

TEST_CASE(
    "host nodes, captures, printing kernels and a module's globals keep their written order") {
  const hf::Module module = hf::compile(R"(
    __device__ int a, b;
    __global__ void k(int* p) { *p = ++a + b; })");
  const hf::Kernel print = hf::compile(R"(__global__ void k(int*) { printf("x"); })").kernel("k");
  Builder g;
  const auto fresh = [&] { return g.device_buffer<int>(1); };
  const auto check_in_order = [&](const auto& add) {
    hf::Node first = add();
    CHECK(is_before(g, first, add()));
    return first;
  };
  const auto host =
      check_in_order([&] { return g.host([](std::span<int>) {}, g.host_buffer<int>(1)); });
  const auto capture =
      check_in_order([&] { return g.capture([](cudaStream_t, int*) {}, fresh()); });
  check_in_order([&] { return g.kernel(print, {}, fresh()); });
  const auto user = check_in_order([&] { return g.kernel(module.kernel("k"), {}, fresh()); });
  CHECK(are_unordered(g, host, capture));
  const auto fill_a = g.fill(module.global<int>("a"), 0);
  const auto fill_b = g.fill(module.global<int>("b"), 0);
  CHECK(is_before(g, user, fill_a));
  CHECK(are_unordered(g, fill_a, fill_b));
  CHECK(is_before(g, fill_b, g.kernel(module.kernel("k"), {}, fresh())));
}

TEST_CASE("after adds an edge, once, in either direction, and a cycle is named") {
  Builder g;
  const auto data = g.device_buffer<int>(2);
  const auto first = g.fill(data.slice(0, 1), 1).named("first");
  const auto second = g.fill(data.slice(1, 1), 1).named("second");
  first.after(second, second).after(second);
  CHECK(is_before(g, second, first));
  CHECK(hf::detail::order::count_edges(test::written(g.build()).schedules) == 1);
  second.after(g.fill(data.slice(0, 1), 2).named("third"));
  refuses([&] { return g.build(); }, {"cycle", "\"first\"", "\"second\"", "\"third\""});
  refuses([&] { first.after(first); }, {"after itself"});
}

TEST_CASE("manual order refuses a race, naming the nodes, the buffer and the lines") {
  Builder g{hf::Order::manual};
  const auto data = g.upload({1, 2}).named("data");
  const auto writer = g.kernel(kernel("touch"), {}, data).named("writer");
  const auto reader = g.kernel(kernel("look"), {}, data.slice(1, 1)).named("reader");
  const auto host = g.host([] {});
  const auto seen = g.host([](std::span<const int>) {}, g.download(data));
  refuses([&] { return g.build(); }, {"race", "\"data\"", "touch (\"writer\", order_test.cpp:",
                                      "writes it", "\"reader\"", "reads it"});
  writer.after(reader);
  CHECK(is_before(g, reader, writer));
  CHECK(is_before(g, writer, seen));
  CHECK(are_unordered(g, host, seen));
}

TEST_CASE("random slices are ordered, and races found, exactly as a check of every pair does") {
  std::size_t races = 0;
  std::size_t joins = 0;
  for (unsigned seed = 0; seed < 120; ++seed) {
    CAPTURE(seed);
    struct Touch {
      std::size_t begin, end;
      bool writes;
    };
    std::mt19937 random(seed);
    std::vector<Touch> touches(160);
    for (std::size_t i = 0; i < touches.size(); ++i) {
      // Long runs of narrow writes and of wide reads are what makes joins.
      const bool writes = seed % 2 == 0 ? i / 40 % 2 == 0 : random() % 3 == 0;
      const std::size_t length =
          writes && random() % 20 > 0 ? 1 : 64 - random() % (seed % 2 == 0 ? 2 : 60);
      const std::size_t begin = random() % (65 - length);
      touches[i] = {begin, begin + length, writes};
    }
    const auto conflict = [&](std::size_t a, std::size_t b) {
      return (touches[a].writes || touches[b].writes) && touches[a].begin < touches[b].end &&
             touches[b].begin < touches[a].end;
    };
    const auto record = [&](Builder& g) {
      const auto data = g.device_buffer<int>(64);
      std::vector<hf::Node> nodes;
      for (const auto& [begin, end, writes] : touches)
        nodes.push_back(
            g.kernel(kernel(writes ? "touch" : "look"), {}, data.slice(begin, end - begin)));
      return nodes;
    };

    hf::detail::ir::Schedule needed(touches.size());
    for (hf::detail::ir::Id b = 0; b < touches.size(); ++b) {
      for (hf::detail::ir::Id a = 0; a < b; ++a) {
        if (conflict(a, b)) needed[b].after.push_back(a);
      }
    }
    const auto expected = test::closure(needed);
    Builder inferred;
    record(inferred);
    const hf::detail::ir::Plan plan = test::written(inferred.build());
    joins += test::count_steps<hf::detail::ir::Step::Join>(plan);
    const auto got = test::closure(plan.schedules[0]);
    std::size_t differences = 0;
    for (std::size_t a = 0; a < got.size(); ++a) {
      for (std::size_t b = 0; b < got.size(); ++b) {
        const auto& first = plan.schedules[0][a].members;
        const auto& second = plan.schedules[0][b].members;
        if (!first.empty() && !second.empty() && got[a][b] != expected[first[0]][second[0]])
          ++differences;
      }
    }
    CHECK(differences == 0);

    // Leave out some edges: it is a race unless the others imply them.
    hf::detail::ir::Schedule stated = needed;
    for (auto& step : stated) std::erase_if(step.after, [&](auto) { return random() % 1000 == 0; });
    Builder manual{hf::Order::manual};
    const std::vector<hf::Node> nodes = record(manual);
    for (std::size_t b = 0; b < nodes.size(); ++b) {
      for (const hf::detail::ir::Id a : stated[b].after) nodes[b].after(nodes[a]);
    }
    if (test::closure(stated) == expected) {
      CHECK_NOTHROW(std::ignore = manual.build());
    } else {
      refuses([&] { return manual.build(); }, {"race"});
      ++races;
    }
  }
  CHECK(races > 10);
  CHECK(races < 110);
  CHECK(joins > 10);
}

TEST_CASE("many readers of many slices need few edges, and a long chain needs no deep stack") {
  constexpr std::size_t n = 20'000;
  Builder g;
  const auto data = g.device_buffer<int>(n);
  for (std::size_t i = 0; i < n; ++i) g.fill(data.slice(i, 1), 1);
  for (std::size_t i = 0; i < n; ++i) g.kernel(kernel("look"), {}, data);
  CHECK(hf::detail::order::count_edges(test::written(g.build()).schedules) == 2 * n);

  Builder backwards{hf::Order::manual};
  const auto cell = backwards.device_buffer<int>(1);
  hf::Node last = backwards.fill(cell, 0);
  for (std::size_t i = 0; i < 10 * n; ++i) {
    const hf::Node earlier = backwards.fill(cell, 0);
    std::exchange(last, earlier).after(earlier);
  }
  CHECK(test::written(backwards.build()).schedules[0].front().members[0] == 10 * n);
}

TEST_CASE("a declaration speaks only for the arguments that it overlaps") {
  Builder g;
  const auto data = g.device_buffer<int>(8);
  const auto node =
      g.kernel(kernel("assign"), {}, data.slice(4, 4), data.slice(0, 4), 4).reads(data.slice(0, 4));
  CHECK(is_before(g, node, g.kernel(kernel("look"), {}, data.slice(4, 4))));

  const auto other = g.device_buffer<int>(8);
  const auto narrowed = g.kernel(kernel("touch"), {}, other).writes(other.slice(0, 4));
  CHECK(are_unordered(g, narrowed, g.kernel(kernel("look"), {}, other.slice(4, 4))));
}

TEST_CASE("in manual order a download follows every writer before it, wherever after moves them") {
  Builder g{hf::Order::manual};
  const auto data = g.device_buffer<int>(1);
  const auto early = g.kernel(kernel("nothing"), {});
  const auto first = g.fill(data, 1).named("first");
  const auto second = g.fill(data, 2).named("second");
  const auto seen = g.host([](std::span<const int>) {}, g.download(data));
  early.after(seen);
  refuses([&] { return g.build(); }, {"race", "\"first\"", "\"second\""});
  first.after(second, g.kernel(kernel("nothing"), {}));
  CHECK(is_before(g, first, seen));
}

TEST_CASE("in manual order many downloads of many slices need few edges") {
  constexpr std::size_t n = 2000;
  for (const bool interleaved : {false, true}) {
    Builder g{hf::Order::manual};
    const auto data = g.device_buffer<int>(n);
    for (std::size_t i = 0; i < 2 * n; ++i) {
      const bool writes = interleaved ? i % 2 == 0 : i < n;
      writes ? void(g.fill(data.slice(interleaved ? 0 : i, 1), 1)) : void(g.download(data));
    }
    CHECK(hf::detail::order::count_edges(test::written(g.build()).schedules) < 40 * n);
  }
}
