// Calls that must not wait for other streams, and memory that must be found.
#include <thread>

#include "cuda/context.hpp"
#include "support/gpu.hpp"

using Builder = hf::GraphBuilder;
using test::kernel;

namespace {

/// A loop, then a node that cannot be disabled without lowering again.
struct Looping {
  explicit Looping(bool captures) {
    g.repeat(2, [&](Builder& body) { body.kernel(kernel("add"), {}, data, 1, 1); });
    const auto other = g.device_buffer<int>(1 << 20);
    toggled = captures ? g.capture([](cudaStream_t stream,
                                      int* p) { return cudaMemsetAsync(p, 1, 4, stream); },
                                   other)
                       : g.fill(other, 0);
  }
  Builder g;
  hf::DeviceBuffer<int> data = g.device_buffer<int>(1);
  hf::Node toggled;
};

}  // namespace

GPU_TEST(
    "an exec with a loop is lowered again, profiled and dropped while another stream is held") {
  for (const bool captures : {false, true}) {
    CAPTURE(captures);
    const Looping graph(captures);
    hf::GraphExec exec = graph.g.instantiate();
    const hf::Stream held;
    test::Gate gate;
    gate.hold(held);
    for (int i = 0; i < 40; ++i) {
      exec.set_enabled(graph.toggled, i % 2 != 0);
      exec.run();
    }
    CHECK(test::lowerings(exec) == 41);
    CHECK(exec.profile().entries.size() == 2);
    CHECK(exec.read(graph.data) == Ints{82});
    exec = {};
    gate.open();
  }
}

GPU_TEST("dropped execs with loops do not pile up, and drain destroys them") {
  const Looping graph(false);
  const hf::Graph built = graph.g.build();
  const hf::detail::cuda::ContextPointer context = hf::detail::cuda::Context::current();
  std::size_t most = 0;
  for (int i = 0; i < 600; ++i) {
    built.instantiate().run();
    most = std::max(most, context->parked().weight());
  }
  CHECK(most == 257);
  hf::drain();
  CHECK(context->parked().weight() == 0);
}

GPU_TEST("drain waits for what came before it, and not for a thread that keeps releasing") {
  Builder g;
  const auto data = g.device_buffer<int>(1 << 26);
  for (int i = 0; i < 20; ++i) g.fill(data, i);
  hf::GraphExec exec = g.instantiate();
  std::atomic<int> launches = 0;
  const std::jthread busy([&](const std::stop_token& stop) {
    const hf::Stream stream;
    for (std::array<hf::Launch, 4> recent; !stop.stop_requested(); ++launches) {
      hf::Launch& oldest = recent.at(static_cast<std::size_t>(launches) % recent.size());
      oldest.wait();
      oldest = exec.launch(stream);
      hf::keep_alive(stream, std::make_shared<int>());
    }
  });
  REQUIRE(test::eventually([&] { return launches > 8; }));
  const test::Lifetime lifetime;
  const hf::Stream stream;
  exec.launch(stream);
  hf::keep_alive(stream, lifetime.token());
  hf::drain();
  CHECK(lifetime.releases() == 1);
}

GPU_TEST("memory that only ended work holds is found before an allocation is refused") {
  hf::drain();
  std::size_t free = 0;
  std::size_t total = 0;
  CUDA_OK(cudaMemGetInfo(&free, &total));
  const std::size_t most = free / 10 * 6;
  const hf::Stream stream;
  const auto fill_and_drop = [&] {
    const auto memory = hf::DeviceMemory<char>::allocate(most);
    CUDA_OK(cudaMemsetAsync(memory.data(), 1, most, stream));
    hf::keep_alive(stream, memory);
  };
  for (int round = 0; round < 4; ++round) {
    CHECK_NOTHROW(fill_and_drop());
    stream.wait();
  }
  hf::drain();
}
