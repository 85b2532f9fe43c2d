#include "compile/toolchain/compiler.hpp"
#include "support/folder.hpp"
#include "support/plans.hpp"

using Builder = hf::GraphBuilder;
using hf::detail::rewrite::Prologue;
using test::kernel;
using test::unfused;

namespace {

std::ptrdiff_t overlaps(const hf::Graph& graph, const hf::detail::optimize::Goal& goal = {}) {
  std::ptrdiff_t count = 0;
  for (const auto& steps : unfused(graph, goal).schedules)
    count += std::ranges::count_if(steps, &hf::detail::ir::Step::overlaps);
  return count;
}

std::ptrdiff_t releases(const hf::Graph& graph) {
  return std::ranges::count(unfused(graph).schedules[0], Prologue::release_wait,
                            &hf::detail::ir::Step::prologue);
}

hf::Graph chain(const hf::Kernel& function, const hf::Shape& shape = {}, int length = 2) {
  Builder g;
  const auto data = g.device_buffer<int>(1);
  for (int i = 0; i < length; ++i) g.kernel(function, shape, data);
  return g.build();
}

hf::Kernel k(const char* source) { return hf::compile(source).kernel("k"); }

}  // namespace

TEST_CASE("a chain overlaps on sm_90 as far as its grid allows, and not on sm_80") {
  for (const int grid : {1, 264, 265, 1024, 1025}) {
    CAPTURE(grid);
    const hf::Graph graph = chain(kernel("touch"), {.grid = grid}, 5);
    CHECK(overlaps(graph) == (grid <= 1024 ? 4 : 0));
    CHECK(releases(graph) == (grid <= 264 ? 4 : 0));
    CHECK(overlaps(graph, {.gpu = 80}) == 0);
  }
}

TEST_CASE("no block waits on the GPU behind a kernel that may run long, or in a long queue") {
  const hf::Graph looping = chain(k("__global__ void k(volatile int* p) { while (*p); }"));
  CHECK(overlaps(looping) == 1);
  CHECK(releases(looping) == 0);
  CHECK(unfused(looping).schedules[0][0].prologue == Prologue::none);
  CHECK(releases(chain(kernel("touch"), {}, 131)) == 128);

  Builder g;
  const auto data = g.device_buffer<int>(1);
  const auto blocks = g.param(1);
  for (int i = 0; i < 2; ++i) g.kernel(kernel("touch"), {.grid = blocks}, data);
  CHECK(releases(g.build()) == 0);
}

TEST_CASE("many blocks are launched early only if each has little to do") {
  const hf::Kernel busy =
      k("__global__ void k(int* p) { int x = *p;\n#pragma unroll\n"
        "for (int i = 0; i < 200; ++i) x = x * x + i; *p = x; }");
  CHECK(releases(chain(busy, {.grid = 128, .block = 64})) == 1);
  CHECK(releases(chain(busy, {.grid = 128, .block = 1024})) == 0);
  CHECK(releases(chain(busy, {.grid = 16, .block = 1024})) == 1);
}

TEST_CASE("nothing overlaps where CUDA promises nothing") {
  CHECK(overlaps(chain(kernel("touch"), {.cooperative = true})) == 0);
  CHECK(overlaps(chain(kernel("touch"), {.grid = 2, .cluster = 2})) == 0);
  CHECK(overlaps(chain(k("__global__ void __cluster_dims__(2) k(int*) {}"), {.grid = 2})) == 0);

  Builder g;
  const auto data = g.device_buffer<int>(1);
  g.repeat(2, [&](Builder& body) { body.subgraph(chain(kernel("touch"))); });
  for (const char* name : {"touch", "look", "look", "touch"}) g.kernel(kernel(name), {}, data);
  CHECK(overlaps(g.build()) == 0);
}

TEST_CASE("a kernel that a second copy would change or slow is left alone, and explain says why") {
  const std::pair<const char*, const char*> cases[] = {
      {"__device__ int n; __global__ void k(int*) { ++n; }", "variable"},
      {"__device__ const int t[] = {4, 8, 9}; __global__ void k(int* p) { *(long*)p = (long)t; }",
       "table"},
      {"__device__ int f() { return 1; } __global__ void k(int* p) { *(long*)p = (long)&f; }", ""},
      {"__global__ void k(int* p) { *p = (*(int (**)())p)(); }", ""},
      {R"(__global__ void k(int*) { asm volatile("griddepcontrol.launch_dependents;"); })", ""},
      {"__global__ void k(int* p) { for (int i = 0; i < p[0]; ++i) p[p[i]] = __ldg(p + p[1]); "
       "}",
       "read-only loads"},
      {"__global__ void k(int* p) { *p = tex1Dfetch<int>(p[1], 0); }", "tex"}};
  for (const auto& one : cases) {
    CAPTURE(std::string(one.first));
    const hf::Graph graph = chain(k(one.first));
    CHECK(overlaps(graph) == 0);
    CHECK(test::contains(unfused(graph).notes.back(), one.second));
  }
  const hf::Module capped = hf::compile("__global__ void k(int*) {}", {.flags = {"-G"}});
  CHECK(test::contains(chain(capped.kernel("k")).explain(), "compiled with -G"));
}

TEST_CASE("one kernel's obstacle does not stop the others of its module") {
  CHECK(overlaps(chain(k("__device__ const int t[] = {4, 8, 9};"
                         "__global__ void other(int* p) { *p = t[*p]; }"
                         "__global__ void k(int* p) { ++*p; }"))) == 1);
}

TEST_CASE("many small modules share runs of the compiler, though their kernels have one name") {
  const test::Variable no_cache("HOLDFAST_CACHE_MB", "0");
  const hf::Graph graph = test::chain_of_modules(26);
  const std::size_t runs = hf::detail::compile::compiler_runs();
  CHECK(overlaps(graph) == 25);
  CHECK(hf::detail::compile::compiler_runs() - runs < 12);
}
