// Long runs in which nothing may grow.
#include <dlfcn.h>
#include <malloc.h>

#include "cuda/context.hpp"
#include "support/gpu.hpp"

using test::kernel;

namespace {

std::size_t heap_in_use() {
  // A sanitizer brings its own allocator, of which glibc knows nothing.
  if (void* const ask = dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes"))
    return reinterpret_cast<std::size_t (*)()>(ask)();
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;  // large blocks are mapped and counted apart
}

std::size_t device_in_use() {
  std::size_t free = 0;
  std::size_t total = 0;
  CUDA_OK(cudaMemGetInfo(&free, &total));
  return total - free;
}

/// CUDA cannot say how much memory is pinned, but each block of ours is either pooled or counted.
struct Footprint {
  std::size_t heap = heap_in_use();
  std::size_t device = device_in_use();
  std::size_t pinned_pool =
      hf::detail::cuda::Context::current()->pool(hf::detail::Space::host).held();
#ifdef HOLDFAST_FAULT_INJECTION
  long handles_and_blocks = hf::detail::cuda::Counted::alive();
#endif
};

/// Names all that has grown since `before`, and by how much.
std::string growth_since(const Footprint& before) {
  const Footprint now;
  std::ostringstream grown;
  const auto compare = [&]<class T>(const char* name, T Footprint::* measure, unsigned slack) {
    if (now.*measure > before.*measure + slack)
      grown << name << " +" << now.*measure - before.*measure << ' ';
  };
  compare("heap", &Footprint::heap, 4U << 20U);
  compare("device", &Footprint::device, 32U << 20U);
  compare("pinned", &Footprint::pinned_pool, 32U << 20U);
#ifdef HOLDFAST_FAULT_INJECTION
  compare("handles", &Footprint::handles_and_blocks, 2000);
#endif
  return grown.str();
}

}  // namespace

GPU_TEST("the footprint shows each kind of growth, under any allocator") {
  constexpr std::size_t bytes = 64U << 20U;
  const auto growth_from = [](const auto& make) {
    hf::drain();
    const Footprint before;
    [[maybe_unused]] const auto held = make();
    return growth_since(before);
  };
  using test::contains;
  CHECK(contains(growth_from([] { return std::string(bytes, 'x'); }), "heap"));
  CHECK(contains(growth_from([] { return std::vector(bytes / 1024, Ints(256)); }), "heap"));
  CHECK(contains(growth_from([] { return hf::DeviceMemory<char>::allocate(bytes); }), "device"));
  CHECK(
      contains(growth_from([] { return hf::HostMemory<char>::allocate(bytes).size(); }), "pinned"));
#ifdef HOLDFAST_FAULT_INJECTION
  CHECK(contains(growth_from([] { return std::vector<hf::Stream>(2500); }), "handles"));
#endif
  hf::drain();
}

GPU_TEST("10,000 graphs come and go, and memory stays flat") {
  const hf::Stream stream;
  const test::Lifetime closures;
  const auto churn = [&](int count) {
    for (int i = 0; i < count; ++i) {
      hf::GraphBuilder g;
      const auto data = g.upload(Ints(4096, i));
      g.kernel(kernel("add"), {}, data, 1, 1);
      g.host([token = closures.token()](std::span<const int>) {}, g.download(data));
      if (i % 4 == 0) std::ignore = g.instantiate();
      if (i % 4 == 1) g.instantiate().run();
      if (i % 4 == 2) g.instantiate().launch(stream);
      if (i % 4 == 3) std::ignore = g.build().to_native();
    }
    stream.wait();
  };
  churn(1000);
  REQUIRE(closures.is_released_soon(1000));
  const Footprint before;
  churn(9000);
  REQUIRE(closures.is_released_soon(10'000));
  CHECK(growth_since(before) == "");
}

GPU_TEST("memory bound before each of 100,000 launches is released as they end") {
  hf::GraphBuilder g;
  const auto port = g.port<int>("port", 1024);
  const auto total = g.device_buffer<int>(1);
  g.transform(total, "[](int a, int b) { return a + b; }", total, port.slice(0, 1));
  hf::GraphExec exec = g.instantiate();
  const hf::Stream stream;
  const test::Lifetime bound;
  const Ints ones(1024, 1);
  Footprint before;
  int most_held = 0;
  for (int i = 0; i < 100'000; ++i) {
    const auto fresh = hf::DeviceMemory<int>::copy_of(ones);
    exec.bind(port,
              hf::DeviceMemory<int>::adopt(std::pair{fresh, bound.token()}, fresh.data(), 1024));
    exec.launch(stream);
    most_held = std::max(most_held, i - bound.releases());
    if (i == 10'000) before = {};
  }
  CHECK(bound.is_released_soon(99'999));
  CHECK(exec.read(total) == Ints{100'000});
  CHECK(most_held < 10'000);
  CHECK(growth_since(before) == "");
}

GPU_TEST("pools keep no more than their bound, and nothing after drain") {
  for (const hf::detail::Space space : {hf::detail::Space::device, hf::detail::Space::host}) {
    const hf::detail::cuda::ContextPointer context = hf::detail::cuda::Context::current();
    const hf::detail::cuda::Pool& pool = context->pool(space);
    {
      std::vector<hf::detail::Region> held(5);
      for (auto& one : held)
        one = hf::detail::allocate(space, hf::detail::type_of<char>, pool.bound() / 4, {});
    }
    CHECK(test::eventually([&] { return pool.held() <= pool.bound(); }));
    CHECK(pool.held() > 0);
    hf::drain();
    CHECK(pool.held() == 0);
  }
}

GPU_TEST("nothing grows when a graph with a loop is instantiated again and again") {
  hf::GraphBuilder g;
  const auto data = g.device_buffer<int>(1U << 20U);
  const hf::Node clear = g.fill(data, 0);
  g.repeat(g.param(2), [&](hf::GraphBuilder& body) { body.kernel(kernel("add"), {}, data, 1, 1); });
  hf::GraphExec exec = g.instantiate({.optimize = false});
  exec.run();
  const Footprint before;
  std::size_t heap = before.heap, device = before.device;
  for (int round = 1; round <= 3000; ++round) {
    exec.set_enabled(clear, round % 2 == 0);
    exec.run();
    if (round % 7 != 0) continue;
    heap = std::max(heap, heap_in_use());
    device = std::max(device, device_in_use());
  }
  REQUIRE(test::lowerings(exec) > 3000);
  MESSAGE("at most ", heap - before.heap, " more bytes on the host and ", device - before.device,
          " on the device");
  CHECK(heap - before.heap < 20'000'000);
  CHECK(device - before.device < 20'000'000);
  CHECK(exec.read(data.first(1)) == Ints{2});
}
