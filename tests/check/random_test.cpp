// check() on random graphs. random_gpu_test.cpp holds it against what guards meet.
#include <numeric>
#include <set>

#include "core/text.hpp"
#include "support/random_chain.hpp"
#include "support/random_program.hpp"
#include "support/random_stencil.hpp"

namespace {

void check_is_clean(const hf::Graph& graph, unsigned seed) {
  for (const hf::Finding& finding : graph.check()) FAIL_CHECK("seed ", seed, ": ", finding.message);
}

}  // namespace

TEST_CASE("nothing is found in correct random graphs") {
  const auto rounds = static_cast<unsigned>(test::setting("HOLDFAST_TEST_CHAINS", 100) / 25);
  for (unsigned round = 0; round < rounds; ++round) {
    const test::RandomKernels kernels(round);
    for (unsigned seed = 25 * round; seed < 25 * (round + 1); ++seed)
      check_is_clean(test::RandomChain(kernels, seed).graph, seed);
    for (unsigned seed = 3 * round; seed < 3 * (round + 1); ++seed)
      check_is_clean(test::RandomStencil(seed).graph, seed);
    check_is_clean(test::RandomProgram(round).graph, round);
  }
}

TEST_CASE(
    "a random kernel's overrun is found if and only if its generator says that there is one") {
  std::mt19937 random(1);
  const test::RandomKernels kernels(1);
  for (std::size_t round = 0; round < test::setting("HOLDFAST_TEST_CHAINS", 100); ++round) {
    const test::RandomKernel& kernel = kernels.all[random() % kernels.all.size()];
    const int n = 2 + static_cast<int>(random() % 3000);
    const test::RandomShape shape(random, kernel, n);
    const auto count = static_cast<std::size_t>(n);
    const std::size_t argument = random() % 3;
    // What is loaded, depends on a float, or is stored for some data alone, cannot be proved; what
    // is unused is not loaded.
    if (kernel.indices.at(argument) == test::RandomKernel::Index::loaded ||
        test::contains(kernel.source, "if (x > y)") || test::contains(kernel.source, "1.5f") ||
        test::contains(kernel.source, "? a : b") || test::contains(kernel.source, "assert"))
      continue;
    const int block = static_cast<int>(shape.block.x * shape.block.y);
    const int threads = block * static_cast<int>(shape.grid.x * shape.grid.y);
    bool overruns = false;
    for (int thread = 0; thread < threads; ++thread)
      overruns = overruns || std::ranges::count(
                                 kernel.elements(argument, thread, threads, block, n), n - 1) > 0;

    hf::GraphBuilder g;
    const auto buffer = [&](std::size_t i) {
      return g.device_buffer<float>(i == argument ? count - 1 : count);
    };
    const auto launch = [&](const auto& size) {
      g.kernel(kernels.module.kernel(kernel.name), {.grid = shape.grid, .block = shape.block},
               buffer(0), buffer(1), buffer(2), g.device_buffer<int>(count), size, 1.0F);
    };
    kernel.takes_struct ? launch(test::RandomKernel::Size{0, n}) : launch(n);
    const auto findings = g.build().check();
    INFO(kernel.source, "n = ", n, ", argument ", argument);
    CHECK(findings.empty() == !overruns);
    for (const hf::Finding& finding : findings)
      CHECK(test::contains(finding.message, "element " + std::to_string(n - 1) + ','));
  }
}

TEST_CASE("a random kernel has a race once its barrier is removed") {
  std::mt19937 random(3);
  for (int planted = 0; planted < 6;) {
    const test::RandomKernel kernel(random, 0);
    // The compiler drops a load that is not used, and the store with it.
    if (kernel.meeting != test::RandomKernel::Meeting::barrier ||
        test::contains(kernel.source, "1.5f"))
      continue;
    ++planted;
    constexpr int n = 700;
    const test::RandomShape shape(random, kernel, n);
    for (const std::string barrier : {"", "#define __syncthreads()\n"}) {
      const std::string source = barrier +
                                 "__device__ float weights[4], bias;\n#define blend(x, y) x - y\n" +
                                 kernel.source;
      hf::GraphBuilder g;
      const auto launch = [&](const auto& size) {
        g.kernel(hf::compile(source).kernel(kernel.name),
                 {.grid = shape.grid, .block = shape.block}, g.device_buffer<float>(n),
                 g.device_buffer<float>(n), g.device_buffer<float>(n), g.device_buffer<int>(n),
                 size, 1.0F);
      };
      kernel.takes_struct ? launch(test::RandomKernel::Size{0, n}) : launch(n);
      const auto findings = g.build().check();
      INFO(source);
      REQUIRE(findings.size() == (barrier.empty() ? 0 : 1));
      CHECK((barrier.empty() || findings[0].kind == hf::Finding::Kind::race));
    }
  }
}

TEST_CASE("a random kernel without its atomic or its guard has a race if two threads then meet") {
  std::mt19937 random(5);
  const auto below = [&](unsigned end) { return static_cast<unsigned>(random() % end); };
  int races = 0;
  for (int round = 0; round < 16; ++round) {
    const unsigned block = 1 + below(96), blocks = 1 + below(3), stride = 1 + below(40),
                   modulus = 1 + below(2 * block * blocks);
    const bool is_shared = below(2) == 0, has_atomic = below(2) == 0;
    std::set<unsigned> slots;
    const unsigned threads = is_shared ? block : block * blocks;
    for (unsigned i = 0; i < threads; ++i) slots.insert(i * stride % modulus);
    // Threads below this number have a slot each.
    const unsigned period = modulus / std::gcd(stride, modulus);
    const std::string source = hf::detail::core::cat(
        "__global__ void k(int* out) { __shared__ int tile[", modulus, "];",
        "if (threadIdx.x == 0) for (int& x : tile) x = 0;  __syncthreads();",
        is_shared ? "int* to = tile; const unsigned i = threadIdx.x;"
                  : "int* to = out; const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;",
        "int& slot = to[i * ", stride, " % ", modulus, "];",
        has_atomic ? "if (PLANTED) slot += i + 1; else atomicAdd(&slot, i + 1);"
                   : hf::detail::core::cat("if (PLANTED || i < ", period, ") slot = i + 1;"),
        "__syncthreads(); if (threadIdx.x == 0) for (int x : tile) out[", modulus,
        " + blockIdx.x] += x; }");
    for (const bool is_planted : {false, true}) {
      hf::GraphBuilder g;
      g.kernel(
          hf::compile(source, {.flags = {is_planted ? "-DPLANTED=1" : "-DPLANTED=0"}}).kernel("k"),
          {.grid = blocks, .block = block}, g.device_buffer<int>(modulus + blocks));
      const auto findings = g.build().check();
      const bool meet = is_planted && slots.size() < threads;
      REQUIRE_MESSAGE(findings.size() == (meet ? 1 : 0), source, " in ", blocks, " x ", block);
      CHECK((!meet || findings[0].kind == hf::Finding::Kind::race));
      races += meet ? 1 : 0;
    }
  }
  CHECK(races >= 4);
}

TEST_CASE("every random kernel gets guards") {
  const test::RandomKernels kernels(2);
  for (unsigned seed = 0; seed < 6; ++seed) {
    for (const hf::Graph& graph :
         {test::RandomChain(kernels, seed).graph, test::RandomStencil(seed).graph}) {
      const std::string text = graph.explain({.check_bounds = true});
      CHECK(test::contains(text, "Bounds are checked as it runs"));
      CHECK_MESSAGE(!test::contains(text, "Not fully checked as it runs"), text);
    }
  }
}
