// NVRTC takes what nvcc would, as far as it can.
#include "compile/toolchain/compiler.hpp"
#include "support/plans.hpp"

using hf::CompileError;
using test::refuses;

namespace {

void check_compiles(const std::string& source, const hf::CompileOptions& options = {}) {
  CAPTURE(source);
  CHECK_NOTHROW(std::ignore = hf::compile(source, options).kernel("k"));
}

}  // namespace

TEST_CASE("each listed header stands alone") {
  for (const std::string name : {"algorithm", "array", "bit", "complex", "concepts", "functional",
                                 "initializer_list", "iterator", "limits", "optional", "span",
                                 "tuple", "type_traits", "utility", "cuda_runtime.h"})
    check_compiles("#include <" + name + ">\n__global__ void k() {}");
  for (const std::string language : {"-std=c++11", "-std=c++14", "-std=c++17", "-std=c++20"}) {
    for (const auto& [name, use] : {std::pair{"stdint", "uint8_t(UINT8_MAX)"},
                                    {"limits", "INT_MAX"},
                                    {"float", "FLT_MAX"},
                                    {"math", "M_PI"},
                                    {"stddef", "size_t()"},
                                    {"stdio", "NULL"},
                                    {"stdlib", "abs(1)"},
                                    {"string", "NULL"},
                                    {"assert", "(assert(p), 1)"}}) {
      check_compiles(
          hf::detail::core::cat("#include <c", name,
                                ">\nextern \"C\" __global__ void k(double* p) { *p = ", use, "; }"),
          {.flags = {language}});
    }
  }
}

TEST_CASE("CUDA's own headers work") {
  check_compiles("#include <cuda.h>\n__global__ void k(const __grid_constant__ CUtensorMap) {}");
  check_compiles(R"(
    #include <cub/cub.cuh>
    __global__ void k(int* p) {
      __shared__ cub::WarpScan<int>::TempStorage storage;
      cub::WarpScan<int>(storage).InclusiveSum(cub::BlockReduce<int, 32>().Sum(*p), *p);
    })");
  check_compiles(R"(
    #include <thrust/execution_policy.h>
    #include <thrust/reduce.h>
    #include <thrust/sort.h>
    __global__ void k(int* p) { thrust::sort(thrust::seq, p, p + 8); *p = thrust::reduce(thrust::seq, p, p + 8); })");
}

TEST_CASE("what nvcc gives for free comes only to a source that needs it") {
  check_compiles("__global__ void k(uint* p, int64_t n) { *p = INT_MAX + n + (M_PI < INFINITY); }");
  check_compiles(
      "constexpr int half(int n) { return n / 2; } void launch(float*); __global__ void k(int* p) "
      "{ *p = half(*p); }");
  check_compiles(
      "typedef unsigned long uint64_t; constexpr float M_PI = 3; constexpr int one() { return 1; } "
      "__global__ void k(uint64_t* p) { *p = one() * M_PI; }");
  check_compiles(
      "#ifndef M_PI\n#define M_PI 3\n#endif\nstatic_assert(M_PI == 3); __global__ void k() {}");
  CHECK(hf::compile("__managed__ int total; __global__ void k() { total += 2; }")
            .global<int>("total")
            .size() == 1);
  refuses<CompileError>([] { return hf::compile("__global__ void k(uint* p) { *p = typo; }"); },
                        {"typo", "1 error"});
}

TEST_CASE("a kernel may share its name with a device function, or with another kernel") {
  const hf::Module module = hf::compile(R"(
    struct Pair { float a; int b; };
    __device__ void relu(Pair& p) { p.a = 0; }
    __global__ void relu(Pair* p) { relu(*p); }
    __device__ float gelu(float x) { return x; }
    extern "C" __global__ void gelu(float* x, int) { *x = gelu(*x); }
    __global__ void both(long*) {}
    __global__ void both(long long*) {})");
  hf::GraphBuilder g;
  const auto ints = g.device_buffer<int>(2);
  refuses([&] { g.kernel(module.kernel("relu"), {}, ints); }, {"device buffer of Pair"});
  refuses([&] { g.kernel(module.kernel("gelu"), {}, ints, 1); }, {"device buffer of float"});
  CHECK(hf::detail::Internals::inside(module.kernel<long long*>("both"))->symbol == "_Z4bothPx");
}

TEST_CASE("a module's variable orders only the kernels that may touch it") {
  const char* const source = R"(
    __device__ int table[4], counter, leaked;
    __global__ void reads(int* p) { *p = table[*p]; }
    __global__ void writes(int* p) { table[*p] = 1; }
    __global__ void counts(int* p) { *p = ++counter; }
    #ifdef LEAK
    __global__ void leaks(long* p) { *p = long(&leaked); }
    #endif
    __global__ void blind(long* p) { *(int*)*p = 1; })";
  const hf::Module module = hf::compile(source);
  hf::GraphBuilder g;
  const auto add = [&](const char* name) {
    return g.kernel(module.kernel(name), {}, g.device_buffer<int>(1));
  };
  const std::array nodes{add("reads"), add("reads"), add("counts"), add("writes"),
                         g.fill(module.global<int>("counter"), 0)};
  CHECK(test::are_unordered(g, nodes[0], nodes[1]));
  CHECK(test::are_unordered(g, nodes[2], nodes[3]));
  CHECK(test::are_unordered(g, nodes[3], nodes[4]));
  CHECK(test::is_before(g, nodes[1], nodes[3]));
  CHECK(test::is_before(g, nodes[2], nodes[4]));

  for (const bool leaks : {false, true}) {
    const hf::Kernel blind =
        hf::compile(source, {.flags = {leaks ? "-DLEAK" : "-ULEAK"}}).kernel("blind");
    const auto add_blind = [&] {
      return g.kernel(blind, {}, g.device_buffer<long>(1)).writes(g.device_buffer<int>(1));
    };
    const hf::Node first = add_blind();
    CHECK(test::is_before(g, first, add_blind()) == leaks);
  }
}

TEST_CASE("tables that nothing writes neither order kernels nor bar templates") {
  const char* const source = R"(
    #include <curand_kernel.h>
    __device__ float offset;
    template <class T> __global__ void draw(T* out, int step) {
      curandState state;
      curand_init(1, threadIdx.x, step, &state);
      *out = curand_uniform(&state) + offset;
    })";
  const hf::Module module = hf::compile(source);
  hf::GraphBuilder g;
  const hf::Node first = g.kernel(module.kernel("draw<float>"), {}, g.device_buffer<float>(1), 0);
  CHECK(test::are_unordered(
      g, first, g.kernel(module.kernel("draw<float>"), {}, g.device_buffer<float>(1), 1)));

  // The host could write one, in either order.
  refuses<CompileError>([&] { return module.global<float>("offset"); },
                        {"draw<float>", "own copy", "offset"});
  const hf::Module other = hf::compile(source);
  CHECK(other.global<float>("offset").size() == 1);
  refuses<CompileError>([&] { return other.kernel("draw<float>"); }, {"own copy", "offset"});
}
