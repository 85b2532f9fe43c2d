// Eliminations on tiles, and the programs that only look like them.
#include "support/random_elimination.hpp"
#include "support/raw_program.hpp"

using hf::detail::ir::Step;
using test::contains;

TEST_CASE("random eliminations leave the same memory on tiles") {
  const std::size_t first = test::setting("HOLDFAST_TEST_FIRST", 0);
  const std::size_t count = test::setting("HOLDFAST_TEST_STENCILS", 12);
  std::size_t sound = 0, tiled = 0;
  for (auto seed = static_cast<unsigned>(first); seed < first + count; ++seed) {
    const test::RandomElimination program(seed, 36);
    const auto plan = test::optimized(program.graph, program.goal);
    CHECK_MESSAGE(test::difference_in(program.graph, plan, seed, 90,
                                      [&](test::Simulation& run) {
                                        run.set(program.graph.find<hf::Param<int>>("n"), 19);
                                      }) == "",
                  "seed ", seed, program.source);
    sound += program.has_flaw ? 0U : 1U;
    tiled += !program.has_flaw && test::count_steps<Step::Tiled>(plan) > 0 ? 1U : 0U;
  }
  MESSAGE(tiled, " of ", sound, " were tiled");
  CHECK(tiled > sound * 2 / 3);
}

TEST_CASE("shortest paths take a launch for each few pivots") {
  const hf::Kernel relax =
      hf::compile(R"(__global__ void relax(unsigned* d, unsigned n, unsigned k) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    d[y * n + x] = min(d[y * n + x], d[y * n + k] + d[k * n + x]);
  })")
          .kernel("relax");
  hf::GraphBuilder g;
  const auto d = g.device_buffer<unsigned>(std::size_t{256} * 256);
  for (unsigned k = 0; k < 256; ++k)
    g.kernel(relax, {.grid = {16, 16}, .block = {16, 16}}, d, 256U, k);
  CHECK(contains(g.build().explain(), "became 16 launches"));
}

TEST_CASE("no tile stores to an array that another captured branch may be writing") {
  const hf::Module module = hf::compile(R"(
    __global__ void eliminate(float* x, float* y, int k) { if (threadIdx.x > k) x[threadIdx.x] -= x[k] / 2; }
    __global__ void smooth(float* x, float* y, int k) {
      const int i = threadIdx.x;
      if (i > 0 && i < 255 && y[i] > 0) (i % 2 == k % 2 ? x[i] = x[i - 1] + x[i + 1] : 0);
    }
    __global__ void mark(float* x, float* y, int k) { if (y[k] <= 0) x[k] = 1; })");
  for (const char* name : {"eliminate", "smooth"}) {
    for (const bool is_beside : {false, true}) {
      test::RawProgram program;
      const test::Address x = program.floats(256), y = program.floats(256);
      for (int k = 0; k < 16; ++k) program.launch(module.kernel(name), 1, 256, x, y, k);
      program.launch(module.kernel("mark"), 1, 1, x, y, 100);
      if (is_beside) program.raw.nodes.back().after.clear();
      const auto plan = test::optimized(program.import(), {.weighs_tiling = false});
      CHECK_MESSAGE(test::count_steps<Step::Tiled>(plan) == (is_beside ? 0 : 1), std::string(name));
    }
  }
}
