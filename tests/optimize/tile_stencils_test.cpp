// What is tiled, and the programs that only look as if they could be.
#include "ir/tiling.hpp"
#include "optimize/tile/find_chains.hpp"
#include "optimize/tile/halos.hpp"
#include "support/plans.hpp"

using namespace hf::detail::optimize;
using hf::detail::ir::Plan;
using hf::detail::ir::Step;
using hf::detail::rewrite::Cuboid;
using test::contains;

namespace {

constexpr int side = 200;

hf::Kernel kernel(const std::string& body) {
  return hf::compile(
             "__global__ void k(float* out, float* in, int* table, int n) {"
             "const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + "
             "threadIdx.y, i = y * n + x;"
             "const bool inside = x > 0 && y > 0 && x < n - 1 && y < n - 1;" +
             body + "}")
      .kernel("k");
}

/// Two buffers that swap.
struct Steps {
  explicit Steps(const std::string& body, int count = 16) : step(kernel(body)) {
    for (int i = 0; i < count; ++i) add(step, side);
  }
  void add(const hf::Kernel& any, const auto& n) {
    g.kernel(any, hf::cover({side, side}, {32, 8}), b, a, table, n);
    std::swap(a, b);
  }
  [[nodiscard]] std::string explained() const { return g.build().explain(); }

  hf::Kernel step;
  hf::GraphBuilder g;
  hf::DeviceBuffer<float> a = g.device_buffer<float>(std::size_t{side} * side).named("a");
  hf::DeviceBuffer<float> b = g.device_buffer<float>(std::size_t{side} * side).named("b");
  hf::DeviceBuffer<int> table = g.device_buffer<int>(std::size_t{side} * side);
};

/// The graph's one run.
struct Found {
  explicit Found(const Steps& steps)
      : graph(steps.g.build()), calls(*test::written(graph).recording, 90), finder(calls) {
    const auto chains = finder.chains_in(test::written(graph).schedules[0]);
    REQUIRE(chains.size() == 1);
    chain = chains[0].chain;
  }
  [[nodiscard]] Cuboid halo() const { return margins_of(chain, chain.parts()).halo; }
  /// Before the first step, of the buffer that it writes.
  [[nodiscard]] bool is_live() const { return live_fields(chain, changed_cells(chain))[0][0]; }

  hf::Graph graph;
  Calls calls;
  ChainFinder finder;
  StencilChain chain;
};

constexpr const char* jacobi =
    "if (inside) out[i] = in[i - 1] + in[i + 1] + in[i - n] + in[i + n];";

}  // namespace

TEST_CASE("a halo is as wide as the steps reach, on each side") {
  CHECK(Found(Steps(jacobi, 3)).halo() == Cuboid{{-3, -3, 0}, {3, 3, 0}});
  CHECK(Found(Steps("if (inside && x < n - 2) out[i] = in[i + 2] + in[i - n];", 3)).halo() ==
        Cuboid{{0, -3, 0}, {6, 0, 0}});
  CHECK(Found(Steps("if (inside) out[i - 1] = in[i];", 3)).halo() == Cuboid{{0, 0, 0}, {3, 0, 0}});
  CHECK(Found(Steps("if (inside) { out[i] = in[i - 1]; if (x == 1) out[i - 1] = in[i + 1]; }", 2))
            .halo() == Cuboid{{-2, 0, 0}, {4, 0, 0}});
  const Found wrapped(Steps("if (x < n && y < n) out[i] = in[(y + 1) % n * n + x];", 2));
  CHECK(wrapped.chain.lattice().period == side * side);
  CHECK(wrapped.halo() == Cuboid{{0, 0, 0}, {0, 2, 0}});
}

TEST_CASE("rows that wrap around need no wider halo than others") {
  const auto halo_for = [](const char* body) {
    Found found{Steps(body, 2)};
    found.chain = found.chain.wrapped(found.calls);
    return std::pair(found.chain.lattice().is_torus, found.halo());
  };
  CHECK(halo_for("if (x < n && y < n) out[i] = in[(y + 1) % n * n + (x + n - 1) % n];") ==
        std::pair(true, Cuboid{{-2, 0, 0}, {0, 2, 0}}));
  CHECK_FALSE(
      halo_for("if (x < n && y < n) out[i] = in[max(i - 1, 0)] + in[i % (n * n - n) + n];").first);
}

TEST_CASE("a buffer is not carried between launches just if it is surely written anew") {
  const Found plain{Steps(jacobi)};
  CHECK(changed_cells(plain.chain)[0] == Cuboid{{1, 1, 0}, {side - 2, side - 2, 0}});
  CHECK_FALSE(plain.is_live());
  for (const char* body :
       {"if (inside) out[i] += in[i - n];", "if (inside && in[i] > 0) out[i] = in[i - n];",
        "if (inside && i != 5 * n + 5) out[i] = in[i - n];",
        "if (inside && (x + y) % 2 == 0) out[i] = in[i - n];",
        "if (inside) { if (table[i] != 0) return; out[i] = in[i - n]; }"})
    CHECK_MESSAGE(Found(Steps(body)).is_live(), body);
}

TEST_CASE("a step waits for those that wrote what it touches, or read what it overwrites") {
  Steps steps(jacobi, 1);
  const auto add = [&](const char* body, const auto& out, const auto& in) {
    steps.g.kernel(kernel(body), hf::cover({side, side}, {32, 8}), out, in, steps.table, side);
  };
  const auto other = steps.g.device_buffer<float>(std::size_t{side} * side);
  add("if (inside) out[i] = in[i + 1];", other, steps.b);  // reads what the first does
  add("if (inside) out[i] = 0;", steps.b, steps.b);
  add("if (inside) out[i] = in[i];", other, steps.b);
  const Found found(steps);
  CHECK(barriers_before(found.chain, found.chain.parts()) == std::vector{false, false, true, true});
}

TEST_CASE("what only looks like a stencil ends the run, and explain says why") {
  const std::pair<const char*, const char*> cases[] = {
      {"if (inside) out[i] = in[x * n + y];",
       "on a, it reads far from the element that its thread stores"},
      {"if (inside) out[i] = in[i + 1] + in[0];", "reads far"},
      {"if (inside) out[i] = in[table[i]];", "its index depends on data"},
      {"if (inside) out[table[i]] = in[i + 1];", "where it stores depends on data"},
      {"if (inside) out[i / 2] = in[i + 1];", "an element of their own"},
      {"if (y < n - 1) out[i] = in[i + 1];",
       "an element of their own"},  // the grid is wider than a row
      {"if (inside) out[x] = 1;", "an element of their own"},
      {"if (x < n && y < n) out[i] = in[i + 1];", "outside its slice"},
      {"if (inside) atomicAdd(out + i, in[i + 1]);", "atomic"},
      {"if (inside) out[i] = __shfl_up_sync(~0u, in[i], 1);", "its warp"},
      {"if (inside) out[i] = ((short*)in)[2 * i];", "reads far"},
      {"if (inside) out[i] = ((short*)in)[i];", "differ in size"},
      {"if (inside) { float v = in[i + 1]; while (v > 1) v = sqrtf(v); out[i] = v; }",
       "do too much"},
      {"if (y == 0 && x < n) { const float v = out[x + n]; out[x + n] = 0; out[x + 99 * n] = v; }",
       "between a load and its use"}};
  for (const auto& [body, reason] : cases) {
    Steps steps(jacobi, 8);
    steps.add(kernel(body), side);
    for (int i = 0; i < 8; ++i) steps.add(steps.step, side);
    const std::string text = steps.explained();
    CHECK_MESSAGE((contains(text, "tile stencils: 8 nodes") && contains(text, reason) &&
                   contains(text, "result: 3 steps")),
                  body, text.substr(text.find("Optimised")));
  }
}

TEST_CASE("a table that a later step writes is no longer read at will") {
  Steps steps("if (inside) out[i] = in[i - n] + table[i * 7 % 100];", 8);
  steps.add(kernel("if (inside) table[i] = 1;"), side);
  CHECK(contains(steps.explained(), "tile stencils: 8 nodes"));
}

TEST_CASE("another slice of a field, or a node that needs a step's result, ends the run") {
  Steps sliced(jacobi, 8);
  sliced.g.copy(sliced.a.slice(0, side), sliced.a.slice(side, side));
  CHECK(contains(sliced.explained(), "tile stencils: 8 nodes"));

  Steps watched(jacobi, 7);
  std::ignore = watched.g.download(watched.a);
  for (int i = 0; i < 9; ++i) watched.add(watched.step, side);
  CHECK(contains(watched.explained(), "tile stencils: 7 nodes"));
  CHECK(test::count_steps<Step::Tiled>(test::optimized(watched.g.build())) == 2);
}

TEST_CASE(
    "a size that is a param is taken to stay, and explain says so and shows the extra memory") {
  Steps steps(jacobi, 0);
  const auto n = steps.g.param(side).named("n");
  for (int i = 0; i < 16; ++i) steps.add(steps.step, n);
  CHECK(contains(steps.explained(), "while n = 200"));
  CHECK(contains(steps.explained(), "312.5 KiB more on the device"));
}

TEST_CASE("tiles fit the GPU, and heavy arithmetic on a large grid is not recomputed") {
  const Steps steps(jacobi, 64);
  const auto plan = test::optimized(steps.g.build(), {.gpu = 75, .capacity = {2, 16 << 10U}});
  for (const auto& launch : std::get<Step::Tiled>(plan.schedules[0][0].form).tiling->launches) {
    CHECK(launch.shape.shared_bytes <= 16U << 10U);
    CHECK_FALSE(contains(launch.kernel->code->binary(75).ptx, "griddepcontrol"));
  }
  const Steps heavy(
      "if (inside) out[i] = exp(double(in[i - 1] + in[i + 1] + in[i - n] + in[i + n]));");
  CHECK(test::optimized(heavy.g.build(), {.capacity = {1}}).spares.empty());
}

TEST_CASE("an output that is switched off with an empty buffer is no field") {
  Steps steps(jacobi, 8);
  steps.table = steps.g.device_buffer<int>(0);
  steps.add(kernel("if (x < n && y < n && in[i] < 0) table[i - 1] = 1;"), side);
  CHECK(contains(steps.explained(), "it may store outside its slice"));
}

TEST_CASE("heavy steps are not judged by the light ones that follow them") {
  Steps steps(
      "if (inside) { float v = in[i - 1] + in[i + n];\n#pragma unroll\n"
      "for (int k = 0; k < 400; ++k) v = fmaf(v, v, 0.25f); out[i] = v; }",
      200);
  const hf::Kernel light = kernel(jacobi);
  for (int i = 0; i < 101; ++i) steps.add(light, side);
  const Plan plan = test::optimized(steps.g.build());
  for (const Step& step : plan.schedules[0]) {
    if (const auto* tiled = std::get_if<Step::Tiled>(&step.form))
      CHECK(tiled->tiling->launches[0].kernel->code->binary(90).ptx.size() < 1U << 20U);
  }
}

TEST_CASE("a load from a parameter at a computed index stays under its guard") {
  const hf::Module module = hf::compile(R"(
    struct Rows { float weights[200]; };
    __global__ void k(float* out, const float* in, Rows rows) {
      const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, i = y * 200 + x;
      if (x < 200 && y > 0) out[i] = __fmul_rn(rows.weights[y], in[i - 200]);
    })");
  Steps steps(jacobi, 0);
  for (int i = 0; i < 16; ++i) {
    steps.g.kernel(module.kernel("k"), {.grid = {1, side}, .block = 256}, steps.b, steps.a,
                   std::array<float, side>{});
    std::swap(steps.a, steps.b);
  }
  const Plan plan = test::optimized(steps.g.build());
  const auto& launch = std::get<Step::Tiled>(plan.schedules[0][0].form).tiling->launches[0];
  const std::string& text = launch.kernel->code->binary(90).ptx;
  const std::size_t load = text.find("ld.param.f32");
  REQUIRE(load != std::string::npos);
  CHECK(text.rfind('@', load) >
        text.rfind("ld.param.u64", load));  // what is hoisted comes before every guard
}
