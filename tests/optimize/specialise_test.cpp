// Every alternative leaves the same bytes as the plain graph, in the interpreter.
#include <regex>

#include "ir/alternatives.hpp"
#include "ir/specialised.hpp"
#include "support/loop_styles.hpp"
#include "support/plans.hpp"
#include "support/random_chain.hpp"
#include "support/simulation.hpp"

namespace {

namespace ir = hf::detail::ir;
using test::contains;

std::string names_in(const ir::Plan& plan) {
  return hf::detail::core::join(plan.alternatives->all, "; ",
                                [](const auto& one) { return one.name; });
}

/// Of the first alternative that has this in its name.
std::string ptx_of(const char* body, const char* name) {
  const ir::Plan plan = test::optimized(test::graph_for({body, name}), test::all_alternatives);
  const auto& all = plan.alternatives->all;
  const auto found =
      std::ranges::find_if(all, [&](const auto& one) { return contains(one.name, name); });
  if (found == all.end()) return "";
  const ir::Plan own = ir::chosen(plan, {static_cast<std::size_t>(found - all.begin())});
  return own.schedules[0][0].specialised->kernel->code->binary(90).ptx;
}

/// The most loads that follow one another with no store or branch between them.
std::size_t most_loads_in_a_row(const std::string& ptx) {
  std::size_t most = 0, count = 0;
  std::istringstream lines(ptx);
  for (std::string line; std::getline(lines, line); most = std::max(most, count))
    count = contains(line, "st.global") || contains(line, "bra")
                ? 0
                : count + (contains(line, "ld.global") ? 1 : 0);
  return most;
}

}  // namespace

TEST_CASE("kernels in many styles keep their bits however they are specialised") {
  for (const test::Style& style : test::styles) {
    CAPTURE(std::string(style.body));
    const hf::Graph graph = test::graph_for(style);
    const ir::Plan plan = test::optimized(graph, test::all_alternatives);
    CHECK_MESSAGE(contains(names_in(plan), style.expected), names_in(plan));
    CHECK(test::difference_in(graph, plan) == "");
  }
}

TEST_CASE("random chains keep their bits in every candidate") {
  const auto first = static_cast<unsigned>(test::setting("HOLDFAST_TEST_FIRST", 0));
  const std::size_t count = test::setting("HOLDFAST_TEST_CHAINS", 40) / 8;
  const test::RandomKernels kernels(first);
  std::size_t alternatives = 0;
  for (unsigned seed = first; seed < first + count; ++seed) {
    const test::RandomChain chain(kernels, seed, 1500);
    const ir::Plan plan = test::optimized(chain.graph, test::all_alternatives);
    const auto change = [&](test::Simulation& simulation) {
      simulation.set(chain.size, 1 + static_cast<int>(seed * 7919 % 100'000) % chain.n);
    };
    CHECK_MESSAGE(test::difference_in(chain.graph, plan, seed, 90, change) == "", "seed ", seed);
    alternatives += plan.alternatives->all.size();
  }
  CHECK(alternatives > 2 * count);
}

TEST_CASE("loads go ahead of the stores that cannot touch them") {
  CHECK(most_loads_in_a_row(
            ptx_of("for (int r = 0; r < n; ++r) out[I] += in[r * T + I];", "ahead")) >= 16);
  CHECK(most_loads_in_a_row(ptx_of(
            "for (int r = 1; r < n; ++r) out[I * n + r] += out[I * n + r - 1];", "ahead")) >= 16);
  CHECK(most_loads_in_a_row(ptx_of("if (I < n) out[I] += in[I];", "4 threads'")) == 8);
}

TEST_CASE("just the accesses to neighbouring elements are widened") {
  const std::string ptx =
      ptx_of("in[I] = in[T + I] + in[T + 1 + I] + out[2 * I] + out[I / 2];", "wide");
  const auto count = [&](const char* pattern) {
    const std::regex wanted(pattern);
    return std::distance(std::sregex_iterator(ptx.begin(), ptx.end(), wanted), {});
  };
  CHECK(count(R"(ld\.global\.v4\.f32)") == 1);
  CHECK(count(R"(st\.global\.v4\.f32)") == 1);
  CHECK(ptx_of("in[2 * I] = in[2 * T + I / 2];", "wide") == "");
}

TEST_CASE("a folded integer is a number to addresses, and none to floats") {
  const std::string ptx = ptx_of("out[I / n] = __fdividef(1, n);", "folded");
  CHECK(std::regex_search(ptx, std::regex(R"(div\.s32 \S+ \S+ 47;)")));
  CHECK(std::regex_search(ptx, std::regex(R"(xor\.b32 (\S+), .*\s+cvt\.rn\.f32\.s32 \S+ \1;)")));
  // The assembler may have unrolled this loop, and worked the function out more exactly.
  CHECK(ptx_of("for (int r = 0; r < n; ++r) out[I] += in[r] * __sinf(r);", "folded") == "");
}

TEST_CASE("small kernels get no alternatives of their own, and long or large ones do") {
  const auto names_for = [](const char* body, int threads) {
    const hf::Module module =
        hf::compile(std::string("__global__ void k(float* x, float* y) { const int i = blockIdx.x "
                                "* 256 + threadIdx.x;") +
                    body + "}");
    hf::GraphBuilder g;
    const auto count = static_cast<std::size_t>(threads) + 1000;
    g.kernel(module.kernel("k"), hf::cover(threads), g.device_buffer<float>(count),
             g.device_buffer<float>(count));
    return names_in(test::optimized(g.build(), {.tunes = true}));
  };
  CHECK(names_for("x[i] += y[i];", 4096) == "");
  CHECK(contains(names_for("x[i] += y[i];", 1 << 22), "k with 4 threads' work in one"));
  CHECK(
      contains(names_for("for (int r = 0; r < 1000; ++r) x[i] += y[i + r];", 512), "blocks of 32"));
}

TEST_CASE("branches are put in turn only if none could be waiting for another") {
  const auto names_for = [](const char* type) {
    const hf::Module module = hf::compile(std::string("__global__ void k(") + type +
                                          "* x) { x[blockIdx.x * 256 + threadIdx.x] = 1; }");
    hf::GraphBuilder g;
    for (int i = 0; i < 2; ++i)
      g.kernel(module.kernel("k"), hf::cover(1 << 19), g.device_buffer<int>(1 << 19));
    return names_in(test::optimized(g.build(), {.tunes = true}));
  };
  CHECK(contains(names_for("int"), "the branches in turn"));
  CHECK(names_for("volatile int") == "");
}

TEST_CASE(
    "a plan that is made again for a switch and a size fuses what is on, in the same memory") {
  hf::GraphBuilder g;
  const auto n = g.param(1000);
  const auto x = g.device_buffer<int>(2000);
  std::vector<hf::Node> nodes;
  for (int i = 0; i < 6; ++i)
    nodes.push_back(g.kernel(test::kernel("add"), hf::cover(n), x, 1 << i, n));
  const ir::Plan first = test::optimized(g.build());
  test::Simulation changed(first, 0);
  changed.turn_off(nodes[2]);
  changed.set(n, 1500);

  const ir::Plan again =
      hf::detail::optimize::optimize_again(first, hf::detail::optimize::Goal{}, changed.state());
  CHECK(again.schedules[0].size() == 1);
  CHECK(again.absent.size() == 1);
  CHECK(again.layout.offsets == first.layout.offsets);
  test::Simulation simulation(again, 0);
  REQUIRE(simulation.run() == "");
  Ints expected(1500, 63 - 4);
  expected.resize(2000);
  CHECK(simulation.read(x) == expected);
}
