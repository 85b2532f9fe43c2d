// Tiled and plain agree bit for bit.
#include "exec/exec.hpp"
#include "support/gpu.hpp"
#include "support/random_elimination.hpp"
#include "support/random_lattice.hpp"
#include "support/random_stencil.hpp"

using hf::detail::Internals;

namespace {

struct Smoothing {
  Smoothing() {
    const hf::Kernel smooth =
        hf::compile(R"(__global__ void smooth(int* out, const int* in, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) out[i] = in[(i + 1) % n] - in[(i + n - 1) % n] / 2 + i;
    })")
            .kernel("smooth");
    for (auto* buffer : {&a, &b}) *buffer = g.device_buffer<int>(n);
    step = [=, this](hf::GraphBuilder& to) {
      to.kernel(smooth, hf::cover(n), b, a, n);
      to.kernel(smooth, hf::cover(n), a, b, n);
    };
  }

  static constexpr int n = 30'000;
  hf::GraphBuilder g;
  hf::DeviceBuffer<int> a;
  hf::DeviceBuffer<int> b;
  std::function<void(hf::GraphBuilder&)> step;
};

template <class Program>
void compare_with_plain() {
  const std::size_t first = test::setting("HOLDFAST_TEST_FIRST", 0);
  const std::size_t count = test::setting("HOLDFAST_TEST_STENCILS", 12);
  std::size_t tiled = 0;
  for (auto seed = static_cast<unsigned>(first); seed < first + count; ++seed) {
    Program program(seed, seed % 3 == 0 ? 300 : 90);
    program.goal.gpu = hf::detail::cuda::current_architecture();
    const auto& built = *Internals::inside(program.graph);
    std::array execs{Internals::make<hf::GraphExec>(
                         hf::detail::exec::Exec::create(built, program.goal, nullptr, {})),
                     program.graph.instantiate({.optimize = false})};
    for (int launch = 0; launch < 3; ++launch) {
      for (hf::GraphExec& exec : execs) {
        if (launch == 2) exec.set(exec.find<hf::Param<int>>("n"), 19);
        exec.run();
      }
      for (const auto& buffer : program.buffers)
        CHECK_MESSAGE((execs[0].read(buffer) == execs[1].read(buffer)), "seed ", seed);
    }
    tiled += built.optimized(program.goal)->plan.spares.empty() ? 0U : 1U;
  }
  MESSAGE(tiled, " of ", count, " were tiled");
  CHECK(tiled >= count / 2);
}

}  // namespace

GPU_TEST("random stencils keep their bits through set, bind and set_enabled") {
  const std::size_t first = test::setting("HOLDFAST_TEST_FIRST", 0);
  const std::size_t count = test::setting("HOLDFAST_TEST_STENCILS", 12);
  std::size_t tiled = 0;
  for (auto seed = static_cast<unsigned>(first); seed < first + count; ++seed) {
    test::RandomStencil stencil(seed);
    stencil.goal.gpu = hf::detail::cuda::current_architecture();
    const auto& built = *Internals::inside(stencil.graph);
    const bool same = stencil.history(Internals::make<hf::GraphExec>(
                          hf::detail::exec::Exec::create(built, stencil.goal, nullptr, {}))) ==
                      stencil.history(stencil.graph.instantiate({.optimize = false}));
    CHECK_MESSAGE(same, "seed ", seed);
    tiled += built.optimized(stencil.goal)->plan.spares.empty() ? 0U : 1U;
  }
  MESSAGE(tiled, " of ", count, " stencils were tiled");
  CHECK(tiled > count / 2);
}

GPU_TEST("random eliminations keep their bits") { compare_with_plain<test::RandomElimination>(); }

GPU_TEST("random lattices keep their bits") { compare_with_plain<test::RandomLattice>(); }

GPU_TEST("a tiled loop takes any count, and instantiates again at most once") {
  Smoothing smoothing;
  const auto rounds = smoothing.g.param(100);
  const hf::Node loop = smoothing.g.repeat(rounds, smoothing.step);
  const hf::Graph graph = smoothing.g.build();
  REQUIRE(test::contains(graph.explain(), "rounds a launch"));
  std::array execs{graph.instantiate(), graph.instantiate({.optimize = false})};
  for (const int count : {100, 99, 5000, 0, 1, 7, -1, 100}) {
    for (hf::GraphExec& exec : execs) {
      exec.set_enabled(loop, count >= 0);
      exec.set(rounds, std::abs(count));
      exec.run();
    }
    CHECK(execs[0].read(smoothing.a) == execs[1].read(smoothing.a));
    CHECK(execs[0].read(smoothing.b) == execs[1].read(smoothing.b));
    if (count == 99) CHECK(test::lowerings(execs[0]) == 1);
  }
  CHECK(test::lowerings(execs[0]) == (test::checks_bounds() ? 1 : 2));
}

GPU_TEST("tiled steps are profiled by name, and join a capture that outlives their exec") {
  Smoothing smoothing;
  for (int round = 0; round < 20; ++round) smoothing.step(smoothing.g);
  hf::GraphExec plain = smoothing.g.instantiate({.optimize = false});
  for (int i = 0; i < 3; ++i) plain.run();

  hf::GraphExec exec = smoothing.g.instantiate();
  const hf::Profile profile = exec.profile();
  REQUIRE(profile.entries.size() == (test::checks_bounds() ? 40 : 1));
  CHECK((profile.entries[0].kind == "tiled") != test::checks_bounds());
  CHECK(test::contains(profile.entries[0].name, "kernel smooth"));
  const hf::Stream stream;
  const test::RawExec captured(test::capture(stream, [&] { exec.launch(stream); }));
  const auto result = exec.memory(smoothing.a);
  exec = {};
  hf::drain();
  captured.run(stream, 2);
  CHECK(test::to_host(result) == plain.read(smoothing.a));
}
