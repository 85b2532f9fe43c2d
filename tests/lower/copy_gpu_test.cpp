// Copies between each kind of memory and each other.
#include <numeric>

#include "cuda/context.hpp"
#include "support/gpu.hpp"

namespace {

hf::HostMemory<int> host_memory(bool pageable, const Ints& values) {
  return pageable ? hf::HostMemory<int>::adopt(Ints(values)) : hf::HostMemory<int>::copy_of(values);
}

}  // namespace

GPU_TEST("copies of pinned and pageable memory keep their turn in a queue of launches") {
  for (const auto& options : test::both_ways) {
    for (unsigned pageable = 0; pageable < 16; ++pageable) {
      CAPTURE(pageable);
      std::array<hf::HostMemory<int>, 4> stops;
      for (unsigned i = 0; i < stops.size(); ++i)
        stops.at(i) = host_memory((pageable >> i & 1U) != 0, {0});
      hf::GraphBuilder g;
      const auto device = g.device_buffer<int>(1);
      g.copy(stops[1], stops[0]);
      g.copy(device, stops[1]);
      g.copy(stops[2], device);
      g.copy(stops[3], stops[2]);
      Ints seen;
      g.host([&](std::span<const int> last) { seen.push_back(last[0]); }, stops[3]);
      hf::GraphExec exec = g.instantiate(options);
      const hf::Stream stream;
      test::Gate gate;
      gate.hold(stream);
      for (int i = 1; i <= 3; ++i) {
        hf::launch_host_func(stream, [first = stops[0], i] { *first.data() = i; });
        exec.launch(stream);
      }
      gate.open();
      exec.wait();
      CHECK(seen == Ints{1, 2, 3});
    }
  }
}

GPU_TEST("queued launches each upload their own pageable binding, through one staging block") {
  constexpr std::size_t count = 1U << 20U;
  hf::GraphBuilder g;
  const auto source = g.host_buffer<int>(count);
  const auto log = g.device_buffer<int>(7);
  g.kernel(test::kernel("append_from"), {}, log, g.upload(source).slice(count - 1, 1));
  hf::GraphExec exec = g.instantiate();
  exec.bind(source, host_memory(true, Ints(count, 1)));
  exec.run();
  const hf::Stream stream;
  test::Gate gate;
  // Any further block would be taken from these.
  std::ignore =
      std::array{hf::HostMemory<int>::allocate(count), hf::HostMemory<int>::allocate(count)};
  const hf::detail::cuda::ContextPointer context = hf::detail::cuda::Context::current();
  const std::size_t pooled = context->pool(hf::detail::Space::host).held();
  gate.hold(stream);
  for (int i = 2; i <= 6; ++i) {
    exec.bind(source, host_memory(true, Ints(count, i)));
    exec.launch(stream);
  }
  CHECK(context->pool(hf::detail::Space::host).held() >= pooled);
  gate.open();
  CHECK(exec.read(log) == Ints{6, 1, 2, 3, 4, 5, 6});
}

GPU_TEST("a body copies between pinned buffers, and its launch does not wait") {
  for (const auto& options : test::both_ways) {
    hf::GraphBuilder g;
    const auto words = g.host_buffer({1, 2, 3});
    g.repeat(2, [&](hf::GraphBuilder& body) {
      body.copy(words.slice(0, 1), words.slice(1, 1));
      body.copy(words.slice(1, 1), words.slice(2, 1));
    });
    hf::GraphExec exec = g.instantiate(options);
    const hf::Stream stream;
    test::Gate gate;
    gate.hold(stream);
    exec.launch(stream);
    gate.open();
    CHECK(exec.read(words) == Ints{3, 3, 3});
  }
}

GPU_TEST("pageable memory travels whole when it is larger than its staging, unless disabled") {
  constexpr std::size_t count = 9'000'001;
  Ints values(count);
  std::iota(values.begin(), values.end(), 1);
  // One long row, many short ones, and two that are each too long.
  for (const hf::Copy2D shape : {hf::Copy2D{count, 1, count, count},
                                 {999, 9000, 1000, 1000},
                                 {4'400'000, 2, 4'500'000, 4'500'000}}) {
    CAPTURE(shape.height);
    const auto back = host_memory(true, Ints(count));
    hf::GraphBuilder g;
    const auto device = g.device_buffer<int>(count);
    g.copy_2d(device, host_memory(true, values), {shape.width, shape.height, 0, shape.from_pitch});
    const hf::Node down = g.copy_2d(back, device, {shape.width, shape.height, shape.to_pitch, 0});
    hf::GraphExec exec = g.instantiate();
    Ints expected(count);
    exec.set_enabled(down, false);
    exec.run();
    CHECK((exec.read(back) == expected));
    for (std::size_t row = 0; row < shape.height; ++row)
      std::copy_n(&values[row * shape.from_pitch], shape.width, &expected[row * shape.to_pitch]);
    exec.set_enabled(down, true);
    exec.run();
    CHECK((exec.read(back) == expected));
  }
}

GPU_TEST("copy_2d moves a rectangle, and follows bind") {
  hf::GraphBuilder g;
  const auto from = g.host_buffer({1, 2, 3, 4, 5, 6, 7, 8, 9});
  const auto to = g.device_buffer<int>(8);
  const hf::Node copy = g.copy_2d(to.slice(1, 7), from.slice(4, 5),
                                  {.width = 2, .height = 2, .to_pitch = 4, .from_pitch = 3});
  hf::GraphExec exec = g.instantiate();
  exec.run();
  CHECK(exec.read(to) == Ints{0, 5, 6, 0, 0, 8, 9, 0});
  exec.bind(to, hf::DeviceMemory<int>::copy_of(Ints(8, -1)));
  exec.set_enabled(copy, false);
  exec.run();
  CHECK(exec.read(to) == Ints(8, -1));
  exec.set_enabled(copy, true);
  exec.run();
  CHECK(exec.read(to) == Ints{-1, 5, 6, -1, -1, 8, 9, -1});
}

GPU_TEST(
    "memory that is bound again after it was pinned, unpinned or pinned anew is read rightly") {
  alignas(4096) static std::array<int, 1024> page{};
  for (const hf::InstantiateOptions& options : test::both_ways) {
    hf::GraphBuilder g;
    const auto host = g.host_buffer<int>(4);
    const auto row = g.upload(host);
    const auto column = g.device_buffer<int>(2);
    g.copy_2d(column, host, {.width = 1, .height = 2, .from_pitch = 2});
    hf::GraphExec exec = g.instantiate(options);
    for (const bool pinned : {true, false, true, true, false}) {
      if (pinned) CUDA_OK(cudaHostRegister(page.data(), sizeof(page), cudaHostRegisterDefault));
      const int value = ++page[2];
      exec.bind(host, hf::HostMemory<int>::borrow(page.data(), 4));
      exec.run();
      CHECK(exec.read(row) == Ints{0, 0, value, 0});
      CHECK(exec.read(column) == Ints{0, value});
      if (pinned) CUDA_OK(cudaHostUnregister(page.data()));
    }
  }
}
