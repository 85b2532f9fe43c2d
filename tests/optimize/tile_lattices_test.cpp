// Many fields on tiles, with a reduction beside them.
#include "ir/tiling.hpp"
#include "support/random_lattice.hpp"
#include "support/simulation.hpp"

using hf::detail::ir::Step;
using test::contains;

TEST_CASE("random lattices leave the same memory on tiles") {
  const std::size_t first = test::setting("HOLDFAST_TEST_FIRST", 0);
  const std::size_t count = test::setting("HOLDFAST_TEST_STENCILS", 8);
  std::size_t sound = 0, tiled = 0;
  for (auto seed = static_cast<unsigned>(first); seed < first + count; ++seed) {
    const test::RandomLattice program(seed, 28);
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

namespace {

constexpr int side = 256, steps = 32;

/// Two fields in one array, on a grid that wraps around. `rest` has each thread's `float e`.
hf::Graph lattice(const std::string& rest, bool is_a_loop = false) {
  const hf::Kernel kernel = hf::compile(R"(
    __global__ void k(float* to, float* from, float* sums, int step) {
      __shared__ float s[128];
      const int n = 256, t = threadIdx.x, x = blockIdx.x * 128 + t, y = blockIdx.y, b = y * 2 + blockIdx.x;
      const float e = from[y * n + (x + 1) % n] - from[(n + (y + n - 1) % n) * n + (x + n - 1) % n];
      to[y * n + x] = e / 2, to[(n + y) * n + x] = e / 4;)" +
                                        rest + "}")
                                .kernel("k");
  hf::GraphBuilder g;
  auto to = g.device_buffer<float>(std::size_t{2} * side * side).named("one");
  auto from = g.device_buffer<float>(std::size_t{2} * side * side).named("other");
  const auto sums = g.device_buffer<float>(std::size_t{2} * side * steps).named("sums");
  const auto add = [&](hf::GraphBuilder& body, int count) {
    for (int step = 0; step < count; ++step, std::swap(to, from))
      body.kernel(kernel, {.grid = {2, side}, .block = 128}, to, from, sums, step);
  };
  is_a_loop ? void(g.repeat(steps, [&](hf::GraphBuilder& body) { add(body, 2); })) : add(g, steps);
  return g.build();
}

std::string sum_into(const char* place) {
  return std::string("s[t] = e; __syncthreads(); if (t == 0) ") + place + " = s[5] + s[77];";
}

std::size_t launches_for_reductions(const std::string& rest) {
  const auto plan = test::optimized(lattice(rest), {.weighs_tiling = false});
  std::size_t count = 0;
  for (const auto& launch : std::get<Step::Tiled>(plan.schedules[0].at(0).form).tiling->launches)
    count += launch.tails.size();
  return count;
}

}  // namespace

TEST_CASE("reductions share a launch just if their order cannot matter") {
  CHECK(launches_for_reductions("") == 0);
  CHECK(launches_for_reductions(sum_into("sums[step * 512 + b]")) == 1);
  CHECK(launches_for_reductions(sum_into("sums[step / 2 * 512 + b]")) == steps / 2 + 1);
  CHECK(launches_for_reductions(sum_into("sums[b]")) == steps);
  CHECK(launches_for_reductions("atomicMax((int*)sums, int(e));") == 1);
  CHECK(launches_for_reductions("atomicAdd(sums, e);") == steps);
  CHECK(launches_for_reductions("atomicMax((int*)sums, int(e)); atomicAdd((int*)sums + t, 1);") ==
        steps);
}

TEST_CASE("a reduction that cannot be put off stays in its kernel, and explain says why") {
  const std::pair<std::string, const char*> cases[] = {
      {"to[y * n + x] += sums[b];" + sum_into("sums[b]"), "it uses shared memory"},
      {"s[t] = e; __syncthreads(); sums[b] = from[int(s[0])];",
       "a reduction and the steps on tiles would both use it"},
      {"__syncthreads(); if (t > 0) from[y * n + x] = to[y * n + x - 1];", "through a field"}};
  for (const auto& [rest, reason] : cases) {
    const std::string text = lattice(rest).explain();
    CHECK_MESSAGE((contains(text, reason) && !contains(text, "(tiled)")),
                  text.substr(text.find("Optimised")));
  }
  CHECK(contains(lattice(sum_into("sums[b]"), true).explain(), "write the steps out"));
}
