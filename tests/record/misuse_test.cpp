// Mistakes are caught at the call, point at the user's line, and lose nothing.
#include "record/recorder.hpp"
#include "support/plans.hpp"

using Builder = hf::GraphBuilder;
using test::kernel;
using test::refuses;

TEST_CASE("a wrong argument gives the kernel, the position, what was expected and what came") {
  const hf::Kernel saxpy =
      hf::compile("__global__ void saxpy(float, const float*, float*, int) {}").kernel("saxpy");
  Builder g;
  const auto x = g.device_buffer<float>(4);
  const auto line = std::to_string(std::source_location::current().line() + 1);
  const auto weights = g.device_buffer<double>(4).named("weights");
  const std::string before = g.build().explain();
  refuses([&] { g.kernel(saxpy, {}, 1, weights, x, 4); },
          {": kernel saxpy(float, const float*, float*, int), argument 2:\n  expected a device "
           "buffer of float, got a "
           "device buffer of double (\"weights\", misuse_test.cpp:" +
           line + ")"});
  refuses([&] { g.kernel(saxpy, {}, 1, x, x); }, {"expected 4 arguments, got 3"});
  refuses([&] { g.kernel(saxpy, {}, 1, x, hf::DeviceBuffer<const float>(x), 4); },
          {"argument 3", "read-only"});
  refuses([&] { g.kernel(saxpy, {}, 1, x, x, 4.0); },
          {"argument 4", "does not convert to an integer"});
  refuses([&] { g.kernel(saxpy, {}, 1, x, x, 1L << 40); },
          {"argument 4", "1099511627776 does not fit in int"});
  refuses([&] { g.kernel(saxpy, {}, x, x, x, 4); }, {"argument 1", "expected float"});
  refuses([&] { g.kernel(saxpy, {}, 1, 0, x, 4); }, {"argument 2", "got int 0"});
  refuses([&] { g.kernel(hf::Kernel(), {}); }, {"kernel is empty"});
  float borrowed = 0;
  refuses([&] { g.kernel(saxpy, {}, 1, hf::HostMemory<float>::borrow(&borrowed, 1), x, 4); },
          {"got host memory", "upload it first"});
  CHECK(g.build().explain() == before);
}

TEST_CASE("a slice that is not aligned for the kernel's type is refused") {
  Builder g;
  const auto quads = g.device_buffer<std::array<float, 4>>(2);
  const hf::Kernel wide = hf::compile("__global__ void k(float4*) {}").kernel("k");
  g.kernel(wide, {}, quads.slice(1, 1));
  alignas(16) std::array<float, 5> floats{};
  const auto shifted = hf::DeviceMemory<std::array<float, 4>>::borrow(
      reinterpret_cast<std::array<float, 4>*>(&floats[1]), 1);
  refuses([&] { g.kernel(wide, {}, shifted); }, {"not aligned to the 16 bytes"});
}

TEST_CASE("an impossible shape is refused, never truncated") {
  Builder g;
  const auto refuses_shape = [&](const hf::Shape& shape, std::string_view message) {
    refuses([&] { g.kernel(kernel("nothing"), shape); }, {message});
  };
  refuses_shape({.grid = 0}, "grid.x is 0");
  refuses_shape({.grid = -1}, "grid.x is -1");
  refuses_shape({.grid = (1L << 32) + 1}, "grid.x is 4294967297");
  refuses_shape({.grid = {1, 65536}}, "grid.y is 65536");
  refuses_shape({.block = dim3(64, 32)}, "2048 threads");
  refuses_shape({.block = g.param(0)}, "block.x is 0");
  refuses_shape({.grid = 3, .cluster = 2}, "not a multiple");
  refuses_shape({.shared_bytes = ~0UL}, "shared_bytes is");
  refuses_shape(hf::cover(~0UL), "grid.x is");
  CHECK_NOTHROW(g.kernel(kernel("nothing"), hf::cover(0)));
  g.kernel(kernel("nothing"), hf::cover({33, 16}, {16, 16}));
  CHECK(test::contains(g.build().explain(), "grid 3, block (16, 16)"));
}

TEST_CASE("copies, slices and sizes are checked") {
  Builder g;
  const auto a = g.device_buffer<int>(8).named("a");
  const auto b = g.device_buffer<int>(6).named("b");
  refuses([&] { g.copy(a, b); }, {"sizes differ", "8 elements", "\"a\"", "6 elements", "\"b\""});
  refuses([&] { g.copy(a.slice(0, 4), a.slice(3, 4)); }, {"a[0:4] overlaps the source a[3:7]"});
  refuses([&] { return a.slice(5, 4); }, {"slice(5, 4)", "8 elements", "\"a\""});
  refuses([&] { return a.slice(2, ~0UL); }, {"slice(2, -1)"});
  refuses([&] { g.copy_2d(a, b, {.width = 2, .height = 3, .from_pitch = 3}); },
          {"do not fit", "\"b\""});
  refuses([&] { g.copy_2d(a, b, {.width = 2, .height = 1UL << 63U}); }, {"do not fit"});
  refuses([&] { g.copy_2d(a, b, {.width = 2, .height = 1, .to_pitch = 1}); },
          {"less than the width"});
  refuses([&] { g.copy_2d(a, a.slice(1, 7), {2, 2, 4, 4}); }, {"overlaps"});
  CHECK_NOTHROW(g.copy_2d(a, a.slice(2, 6), {2, 2, 4, 4}));
  refuses([&] { g.fill(g.device_buffer<char>(1), 300); }, {"300 does not fit in char"});
  refuses([&] { g.device_buffer<double>(1UL << 61U); }, {"not a possible size"});
  refuses([&] { g.scratch<char>(static_cast<std::size_t>(-5)); }, {"-5 elements"});
  refuses([&] { g.branch(a, {}); }, {"expected one integer", "8 elements"});
  refuses([&] { g.repeat(-1, {}); }, {"count is -1"});
}

TEST_CASE("a transform's arguments and lambda are checked at the call") {
  Builder g;
  const auto a = g.device_buffer<float>(8);
  const char* const same = "[](float x) { return x; }";
  refuses([&] { g.transform(a, same, a.slice(0, 2)); },
          {"argument 1", "the output's 8, got 2 elements"});
  refuses([&] { g.transform(a, same, a.slice(0, 1)); }, {"overlaps"});
  refuses([&] { g.transform(a, same, g.host_buffer<float>(8)); }, {"expected a device buffer"});
  refuses<hf::CompileError>([&] { g.transform(a, "[](float x) { return y; }", a); },
                            {"lambda(1)", "\"y\""});
  refuses<hf::CompileError>([&] { g.transform(a, "x * 2", a); }, {"expected a lambda"});
  refuses<hf::CompileError>([&] { g.transform(a, same, a, 2); }, {"transform does not compile"});
  CHECK_NOTHROW(g.transform(g.device_buffer<float2>(8),
                            "[](float x, uint32_t k) { return float2{x, std::max(x, k * 1.f)}; }",
                            a, 2));
}

TEST_CASE("a handle throws with another graph, and outlives its builder harmlessly") {
  Builder g;
  hf::DeviceBuffer<int> buffer;
  hf::Param<int> param;
  hf::Node node;
  const auto mine = g.device_buffer<int>(1);
  refuses([&] { g.fill(buffer, 1); }, {"buffer is empty"});
  refuses([&] { node.named("x"); }, {"node is empty"});
  test::Lifetime closure;
  {
    Builder other;
    buffer = other.device_buffer<int>(1);
    param = other.param(1);
    node = other.host([token = closure.token()] {});
  }
  CHECK(closure.releases() == 1);
  refuses([&] { g.fill(buffer, 1); }, {"buffer belongs to another graph"});
  refuses([&] { g.fill(mine, param); }, {"param belongs to another graph"});
  refuses([&] { g.fill(mine, 1).after(node); }, {"node belongs to another graph"});
  refuses([&] { node.named("x"); }, {"builder is gone"});
  const Builder moved = std::move(g);
  refuses([&] { g.fill(mine, 1); }, {"moved from"});  // NOLINT(bugprone-use-after-move)
  refuses([] { return hf::Graph().explain(); }, {"graph is empty"});
  refuses([] { hf::GraphExec().run(); }, {"exec is empty"});
}

TEST_CASE("a refused call leaves a moved argument with the caller") {
  Builder g;
  auto function = [state = Ints(3)](std::span<int>) { return state.size(); };
  refuses([&] { g.host(std::move(function), hf::HostBuffer<int>()); }, {"buffer is empty"});
  CHECK(function({}) == 3);  // NOLINT(bugprone-use-after-move)
  refuses([&] { g.host(std::function<void()>()); }, {"function is empty"});

  std::array<int, 2> inline_storage{};
  refuses(
      [&] { return hf::HostMemory<int>::adopt(std::array<int, 2>(inline_storage), nullptr, 2); },
      {"null pointer"});
  std::string brief = "short";
  refuses([&] { return hf::HostMemory<char>::adopt(std::move(brief), brief.data(), 5); },
          {"inside its owner"});
  CHECK(brief == "short");  // NOLINT(bugprone-use-after-move)
}

TEST_CASE("a body has its own builder, and one that throws is undone") {
  Builder g;
  const auto flag = g.device_buffer<int>(1);
  const auto outside = g.fill(flag, 1);
  const std::string before = g.build().explain();
  hf::DeviceBuffer<int> leaked;
  refuses([&] { g.branch(flag, [&](Builder&) { g.fill(flag, 1); }); }, {"outer builder"});
  refuses([&] { g.branch(flag, [&](Builder& body) { body.fill(flag, 1).after(outside); }); },
          {"cannot enter or leave a body"});
  refuses([&] { g.branch(flag, [&](Builder& body) { std::ignore = body.build(); }); },
          {"cannot be built"});
  refuses(
      [&] {
        g.while_loop(flag, [&](Builder& body) {
          leaked = body.upload({1});
          body.host([] {});
        });
      },
      {"host node", "body of a branch or loop"});
  CHECK(g.build().explain() == before);
  g.device_buffer<int>(1), g.device_buffer<int>(1);
  refuses([&] { g.fill(leaked, 1); }, {"a body that threw"});
}

TEST_CASE("limits are refused at once") {
  Builder g;
  const std::function<void(Builder&)> endless = [&](Builder& body) { body.repeat(1, endless); };
  refuses([&] { endless(g); }, {"limit of 16"});

  hf::Graph nested = g.build();
  const auto wrap = [&](int uses) {
    Builder outer;
    for (int i = 0; i < uses; ++i) outer.subgraph(nested);
    nested = outer.build();
  };
  for (int depth = 0; depth < 64; ++depth) wrap(1);
  refuses([&] { wrap(1); }, {"limit of 64"});

  const hf::detail::record::Recorder recorder(hf::Order::inferred);
  refuses([&] { recorder.require_room(4'000'001, hf::detail::Where::current()); },
          {"limit of 4000000 nodes"});

  struct Huge {
    std::array<char, 32'765> bytes;
  };
  refuses([&] { g.transform(g.device_buffer<int>(1), "[](auto) { return 1; }", Huge{}); },
          {"limit of 32764"});
}

TEST_CASE("a native graph refuses ports and control flow without needing a GPU") {
  Builder g;
  g.fill(g.port<int>("input", 1), 1);
  refuses([&] { return g.build().to_native(); }, {"\"input\"", "not bound"});
  g.repeat(1, {}).named("loop");
  refuses([&] { return g.build().to_native(); }, {"\"loop\"", "native graph"});
}

namespace {

// To the host, a kernel that nvcc compiled is a function like this.
void own_name(int* /*out*/) {}

}  // namespace

TEST_CASE("a kernel that is compiled into the program is named without a GPU") {
  hf::GraphBuilder g;
  test::refuses([&] { g.kernel(own_name, {.block = 2000}, g.device_buffer<int>(1)); },
                {": kernel ", "own_name: block.x"});
}
