// Finding the PTX of kernels that nvcc compiled into a library.
#include "import/compiled_in.hpp"

#include "ptx/merge.hpp"
#include "support/gpu.hpp"
#include "support/simulation.hpp"
#include "support/toolkit.hpp"

using test::contains;
using Stub = void (*)(float*);

namespace {

struct Chain {
  explicit Chain(std::initializer_list<Stub> kernels) {
    hf::GraphBuilder g;
    x = g.device_buffer(std::vector(128, 1.0F));
    for (const Stub kernel : kernels) g.kernel(kernel, {.block = 64}, x);
    graph = g.build();
  }
  hf::DeviceBuffer<float> x;
  hf::Graph graph;
};

}  // namespace

TEST_CASE("a compiled-in kernel is fused, however its library was built") {
  for (const char* flags : {"-arch=sm_90 -Xfatbin -compress-all", "-cudart static",
                            "-arch=sm_90 -rdc=true --no-compress"}) {
    // A GPU could not launch another runtime's kernel from here. `compiled_in_gpu` captures those.
    if (test::has_gpu() && contains(flags, "static")) continue;
    CAPTURE(std::string(flags));
    const test::Library library(flags, test::two_files);
    const Stub* const first = library.get<Stub>("first");
    const Stub* const second = library.get<Stub>("second");
    const Chain chain({first[1], second[1], first[2], first[3]});
    CHECK(chain.graph.nodes()[1].name == "add<2>");
    const auto plan = test::optimized(chain.graph);
    CHECK_MESSAGE(contains(chain.graph.explain(), "merged (fused): #1, #2, #3"),
                  chain.graph.explain());
    test::Simulation simulation(plan, 0);
    REQUIRE(simulation.run() == "");
    CHECK(simulation.read(chain.x)[0] == doctest::Approx(0.4));

    // Neither is taken for the other. Only a GPU's driver can tell them apart.
    const Chain alike({first[0], second[0]});
    if (contains(alike.graph.explain(), "several files have a kernel of that name")) continue;
    test::Simulation apart(test::optimized(alike.graph), 0);
    REQUIRE(apart.run() == "");
    CHECK(apart.read(alike.x)[0] == 3);
  }
}

TEST_CASE("without its PTX a kernel stays as it is, and explain names the flag") {
  const test::Library library(
      "-gencode arch=compute_90,code=sm_90",
      "__global__ void k(float* x) { ++x[threadIdx.x]; } void (*stub)(float*) = k;");
  const Stub kernel = *library.get<Stub>("stub");
  const Chain chain({kernel, kernel});
  CHECK(test::optimized(chain.graph).schedules[0].size() == 2);
  CHECK(contains(chain.graph.explain(), "-arch=sm_90"));
}

TEST_CASE("merged modules share what they export, and keep their own symbols apart") {
  const std::string header = ".version 8.0\n.target sm_90\n.address_size 64\n";
  const std::array<std::string, 2> files{
      header + R"(.extern .func shared(); .global .u32 own = 1;
        .visible .entry k() { .reg .b32 %r; ld.global.u32 %r, [own]; call shared; ret; })",
      header + R"(.global .u32 own = 2; .visible .func shared() { st.global.u32 [own], 5; ret; })"};
  const std::string whole = hf::detail::ptx::merged(files);
  CHECK(contains(whole, "[own$0]"));
  CHECK(contains(whole, "[own$1]"));
  CHECK_FALSE(contains(whole, ".extern"));
  CHECK_FALSE(test::run_tool("ptxas -arch=sm_90", "k.ptx", whole).empty());
}
