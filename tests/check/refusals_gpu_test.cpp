#include "support/gpu.hpp"

using test::kernel;
using test::refuses;

GPU_TEST("instantiate refuses a proved overrun, unless told not to") {
  hf::GraphBuilder g;
  const auto data = g.device_buffer<int>(10);
  g.kernel(kernel("add"), {.block = 32}, data, 1, 11);
  if (!test::checks_bounds()) {
    for (const hf::InstantiateOptions& options : test::both_ways)
      refuses([&] { return g.instantiate(options); }, {"element 10", "refuse_mistakes"});
  }
  CHECK_NOTHROW(std::ignore = g.instantiate({.refuse_mistakes = false}));
  refuses<hf::AccessError>([&] { g.instantiate({.check_bounds = true}).run(); }, {"element 10"});
}

GPU_TEST("a launch is judged after all changes, and a refused one runs nothing") {
  if (test::checks_bounds()) return;
  hf::GraphBuilder g;
  const auto size = g.param(4);
  const auto count = g.param(4);
  const auto port = g.port<int>("data", size, 64);
  const hf::Node node = g.kernel(kernel("add"), {.block = 64}, port, 1, count);
  hf::GraphExec exec = g.instantiate();
  const auto small = hf::DeviceMemory<int>::allocate(4);
  const auto large = hf::DeviceMemory<int>::allocate(8);
  exec.bind(port, small);
  exec.run();
  exec.set(count, 8);
  refuses([&] { exec.run(); }, {"element 4"});
  exec.set_enabled(node, false);
  exec.run();
  exec.set_enabled(node, true);
  exec.set(size, 8);
  exec.bind(port, large);
  exec.run();
  CHECK(test::to_host(small) == Ints(4, 1));
  CHECK(test::to_host(large) == Ints(8, 1));
}

GPU_TEST("a launch is refused if its loop could not end") {
  hf::GraphBuilder g;
  const auto flag = g.upload({1});
  hf::Node writer;
  g.while_loop(flag, [&](hf::GraphBuilder& body) { writer = body.fill(flag, 0); });
  hf::GraphExec exec = g.instantiate();
  exec.write(flag, Ints{0});  // so that a fault here cannot hang the GPU
  exec.set_enabled(writer, false);
  refuses([&] { exec.run(); }, {"could not end"});
  exec.set_enabled(writer, true);
  exec.write(flag, Ints{1});
  exec.run();
  CHECK(exec.read(flag) == Ints{0});
}
