// Its own program, because it replaces operator new.
#include <cstdlib>

#include "support/gpu.hpp"

namespace {
thread_local std::size_t allocations = 0;
}

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  void* memory = std::malloc(size + 1);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

GPU_TEST("a launch with new lengths allocates nothing, and instantiates nothing") {
  hf::GraphBuilder g;
  const auto n = g.param(1);
  const auto data = g.upload(g.host_buffer<int>(1U << 20U).first(2 * n));
  for (int i = 0; i < 2; ++i)
    g.kernel(test::kernel("add"), hf::cover(data.count()), data, 1, data.count());
  g.transform(data, "[](int x) { return x + 1; }", data);
  const auto out = g.download(data.slice(n, n));
  for (const hf::InstantiateOptions& options : test::both_ways) {
    hf::GraphExec exec = g.instantiate(options);
    // New values are proved right until their range is known.
    for (int i = 0; i < 200; ++i) exec.set(n, i * 7919 % 40'000), exec.run();
    std::size_t made = 0;
    for (const int length : {2, 3, 0, 30'000, 5, 0, 77}) {
      exec.set(n, length);
      const std::size_t before = allocations;
      exec.run();
      made += allocations - before;
      CHECK(exec.read(out) == Ints(static_cast<std::size_t>(length), 3));
    }
    CHECK(made == 0);
    CHECK(test::lowerings(exec) == 1);
  }
}

GPU_TEST("a steady-state launch allocates nothing") {
  hf::GraphBuilder g;
  const auto data = g.upload({1});
  g.kernel(test::kernel("add"), {}, data, 1, 1);
  g.host([](std::span<const int>) {}, g.download(data));
  const std::size_t before_instantiating = allocations;
  hf::GraphExec exec = g.instantiate();
  REQUIRE(allocations > before_instantiating);

  const std::array<hf::Stream, 2> streams;
  std::array<hf::Launch, 6> held;
  const auto work = [&] {
    for (std::size_t i = 0; i < 500; ++i) {
      exec.launch(streams.at(i % 2));
      held.at(i % held.size()) = exec.launch(streams[0]);
      if (i % 50 == 0) exec.run();
    }
  };
  work();
  const std::size_t before = allocations;
  work();
  const std::size_t after = allocations;
  CHECK(after == before);
}
