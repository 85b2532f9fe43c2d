// Which kernels get guards, and what explain() says of the rest.
#include <gsl/util>

#include <cstdlib>

#include "check/kernels.hpp"

namespace {

/// The part about guards.
std::string guards_in(const hf::GraphBuilder& g) {
  const std::string text = g.build().explain({.check_bounds = true});
  const std::size_t start = text.find('\n', text.find("Bounds are checked as it runs")) + 1;
  return text.substr(start, text.rfind("Memory\n") - start);
}

}  // namespace

TEST_CASE("guards assemble for every way to come by an address") {
  for (const char* flag : {"-DUSUAL", "-G"}) {
    const hf::Module module = hf::compile(test::guarded_source, {.flags = {flag}});
    hf::GraphBuilder g;
    for (const char* name : test::guarded_kernels)
      g.kernel(module.kernel(name), {}, g.device_buffer<int>(1), g.device_buffer<int>(4),
               g.device_buffer<int>(1));
    const std::string text = guards_in(g);
    CHECK_MESSAGE(!test::contains(text, "runs unchecked"), text);
  }
}

TEST_CASE("explain() names what guards do not judge") {
  const hf::Module module = hf::compile(R"(
    __global__ void follow(int* out, int* const* table) { *out = **table; }
    __device__ int one(int* p) { return *p; }
    __device__ int two(int* p) { return p[1]; }
    __device__ int (*choices[])(int*) = {one, two};
    __global__ void pointed(int* p) { *p = choices[*p](p); }
    __device__ int fibonacci(const int* p, int n) { return n < 2 ? p[n] : fibonacci(p, n - 1) + fibonacci(p, n - 2); }
    __global__ void recursive(int* p) { *p = fibonacci(p, *p); })");
  hf::GraphBuilder g;
  const auto x = g.device_buffer<int>(2);
  hf::Node follow = g.kernel(module.kernel("follow"), {}, x, g.device_buffer<int*>(1));
  CHECK(test::contains(guards_in(g), "it can hide pointers, so accesses that are not traced"));
  follow.reads(g.device_buffer<int>(1));
  CHECK(guards_in(g) == "");

  for (int i = 0; i < 3; ++i) g.kernel(module.kernel("pointed"), {}, x);
  g.kernel(module.kernel("recursive"), {}, x);
  g.capture([](cudaStream_t) {});
  CHECK(test::contains(guards_in(g), "it runs unchecked: it is recursive"));
  CHECK(test::contains(guards_in(g),
                       "and 2 more like it: it runs unchecked: it uses pointers to functions"));
  CHECK(test::contains(guards_in(g), "Holdfast does not see its kernels"));
}

TEST_CASE("HOLDFAST_CHECK_BOUNDS is 1 or 0") {
  const char* const name = "HOLDFAST_CHECK_BOUNDS";
  const char* const setting = std::getenv(name);
  const auto restore = gsl::finally([&, before = std::string(setting != nullptr ? setting : "")] {
    setenv(name, before.c_str(), 1);
  });
  hf::GraphBuilder g;
  g.kernel(test::kernel("add"), {}, g.device_buffer<int>(1), 1, 1);
  const hf::Graph graph = g.build();
  setenv(name, "1", 1);
  CHECK(test::contains(graph.explain(), "Bounds are checked as it runs (HOLDFAST_CHECK_BOUNDS=1)"));
  setenv(name, "0", 1);
  CHECK(!test::contains(graph.explain(), "Bounds are checked"));
  setenv(name, "yes", 1);
  test::refuses([&] { return graph.instantiate(); },
                {"HOLDFAST_CHECK_BOUNDS is \"yes\"; it must be 1 or 0"});
}
