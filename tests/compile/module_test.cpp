#include "compile/builtin.hpp"
#include "support/test.hpp"

using hf::CompileError;
using test::refuses;

namespace {

const hf::detail::code::Kernel& inside(const hf::Kernel& kernel) {
  return *hf::detail::Internals::inside(kernel);
}

}  // namespace

TEST_CASE("a kernel's parameters come from the compiler, whatever its linkage") {
  const hf::Module module = hf::compile(R"(
    struct Pair { double a; char b; };
    struct Opaque;
    enum class Mode : unsigned char { on };
    extern "C" __global__ void saxpy(float a, const float* __restrict__ x, float* y, int n) {}
    namespace ns { template <class T, int N> __global__ void scale(volatile T*, const T (*rows)[N]) {} }
    namespace { __global__ void hidden(Pair, Mode, bool, void*, Opaque*, const int* const*) {} }
    static __global__ void bare() {}
  )");
  const hf::Kernel saxpy = module.kernel("saxpy");
  CHECK(signature(inside(saxpy)) == "saxpy(float, const float*, float*, int)");
  CHECK(inside(saxpy).parameters[1].points_to_const);
  CHECK_FALSE(inside(saxpy).parameters[2].points_to_const);

  const hf::Kernel scale = module.kernel("ns::scale<long, 3>");
  CHECK(inside(scale).parameters[0].pointee.kind == hf::detail::Kind::signed_integer);
  CHECK(inside(scale).parameters[1].pointee.size == 8);
  CHECK(inside(scale).parameters[1].points_to_const);

  const auto hidden = inside(module.kernel("hidden")).parameters;
  REQUIRE(hidden.size() == 6);
  CHECK(hidden[0].type.size == 16);
  CHECK(hidden[0].type.alignment == 8);
  CHECK(hidden[1].type.kind == hf::detail::Kind::unsigned_integer);
  CHECK(hidden[2].type.kind == hf::detail::Kind::boolean);
  CHECK(hidden[3].pointee.kind == hf::detail::Kind::nothing);
  CHECK(hidden[4].pointee.size == 0);
  CHECK(hidden[5].pointee.kind == hf::detail::Kind::pointer);
  CHECK(signature(inside(module.kernel("bare"))) == "bare()");
}

TEST_CASE("a kernel that cannot be had gets a reason, and the others still work") {
  const hf::Module module = hf::compile(R"(
    __global__ void alpha() {}
    __global__ void twice(int) {}
    __global__ void twice(float) {}
    __global__ void by_reference(int&) {}
    __device__ void helper() {}
    template <class T> __global__ void generic(T) { T::missing(); }
  )",
                                        {.name = "mine.cu"});
  refuses<CompileError>([&] { return module.kernel("alfa"); },
                        {"mine.cu has no kernel \"alfa\"", "alpha, by_reference"});
  refuses<CompileError>([&] { return module.kernel("helper"); }, {"has no kernel"});
  refuses<CompileError>([&] { return module.kernel("twice"); }, {"overloaded"});
  refuses<CompileError>([&] { return module.kernel("by_reference"); }, {"reference parameter"});
  refuses<CompileError>([&] { return module.kernel("generic<int>"); }, {"mine.cu(7)"});
  refuses<CompileError>([&] { return module.kernel("alpha\n#error"); }, {"is not a C++ name"});
  refuses([] { return hf::Module().kernel("alpha"); }, {"module is empty"});
  CHECK(inside(module.kernel("alpha")).parameters.empty());
}

TEST_CASE("a compile error carries the caller's file and line") {
  const auto line = std::source_location::current().line();
  refuses<CompileError>(
      [] {
        return hf::compile(R"(
    __global__ void k() {
      no_such_function();
    })");
      },
      {"source.cu(3)", "no_such_function",
       "module_test.cpp:" + std::to_string(line + 3) + ": source.cu"});
}

TEST_CASE("options reach the compiler, and bad ones are named") {
  const hf::CompileOptions options{.flags = {"-DITEM=short", "-DTILE=4", "-std=c++17"},
                                   .headers = {{"mine/a.h", "using U = ITEM;"}},
                                   .architecture = "compute_80"};
  const hf::Kernel kernel = hf::compile(
                                "#include <mine/a.h>\n__global__ void k(U) { "
                                "static_assert(__CUDA_ARCH__ == 200 * TILE); }",
                                options)
                                .kernel("k");
  CHECK(signature(inside(kernel)) == "k(short)");
  CHECK(inside(kernel)
            .code->cubin(80, hf::detail::rewrite::Prologue::none)
            ->starts_with("\177ELF"));  // never
                                        // PTX
  refuses<CompileError>([] { return hf::compile("", {.flags = {"--no-such-flag"}}); },
                        {"--no-such-flag"});
  refuses<CompileError>([] { return hf::compile("", {.architecture = "hopper"}); },
                        {"\"hopper\" is not an architecture"});
  refuses<CompileError>([] { return hf::compile(std::string((64U << 20U) + 1, ' ')); },
                        {"limit of 64 MiB"});
}

TEST_CASE("the Toolkit's headers and the common standard ones work by default, in either order") {
  const std::string standard = R"(
    #include <algorithm>
    #include <array>
    #include <assert.h>
    #include <cassert>
    #include <cfloat>
    #include <climits>
    #include <cmath>
    #include <cstddef>
    #include <cstdint>
    #include <cstdio>
    #include <cstdlib>
    #include <cstring>
    #include <limits>
    #include <math.h>
    #include <stdint.h>
    #include <stdio.h>
    #include <type_traits>
    #include <utility>
  )";
  const std::string toolkit = R"(
    #include <cooperative_groups.h>
    #include <cub/block/block_reduce.cuh>
    #include <cuda/std/cmath>
    #include <cuda_bf16.h>
    #include <cuda_fp16.h>
    #include <cuda_runtime.h>
  )";
  const std::string code = R"(
    struct S { char a; int b; };
    static_assert(std::is_same_v<std::uint32_t, uint32_t> && std::is_signed<int64_t>::value);
    static_assert(INT_MAX == std::numeric_limits<int>::max() && UINT8_MAX == 255 && FLT_MAX > 1e38);
    __global__ void k(float* out, std::size_t n) {
      assert(out != NULL && offsetof(S, b) == 4);
      std::array<float, 2> pair{std::sqrt(float(M_PI)), std::isnan(NAN) ? INFINITY : std::abs(-1.0f)};
      std::swap(pair[0], pair[1]);
      *out = std::min(std::move(pair[0]), std::pow(2.0f, std::max(1.0f, out[1])));
      std::printf("%f", *out);
    })";
  for (const std::string& source :
       {standard + code, standard + toolkit + code, toolkit + standard + code}) {
    const hf::Kernel kernel = hf::compile(source).kernel("k");
    CHECK(inside(kernel).prints);
    CHECK(inside(kernel).variables.empty());
  }
}

TEST_CASE("a module's variables are buffers, and a module that has some is never duplicated") {
  const char* const source = R"(
    __device__ float table[4][2];
    __constant__ const int weights[3] = {1, 2, 3};
    __global__ void uses(int i) { table[i][0] = weights[i]; }
    template <int N> __global__ void generic() { table[N][0] = 1; }
  )";
  const hf::Module module = hf::compile(source, {.architecture = "sm_90"});
  CHECK(module.global<float>("table").size() == 8);
  CHECK(inside(module.kernel("uses")).code->writable_variables() == std::set<std::string>{"table"});
  const hf::detail::code::Kernel uses = inside(module.kernel("uses"));
  CHECK(test::contains(uses.code->obstacle(uses.symbol, 90, hf::detail::rewrite::Prologue::wait),
                       "variable"));
  refuses([&] { return module.global<double>("table"); }, {"made of float, not of double"});
  refuses<CompileError>([&] { return module.global<int>("tabel"); },
                        {"no __device__ or __constant__ variable \"tabel\""});
  refuses<CompileError>([&] { return module.kernel("generic<1>"); },
                        {"own copy", "table", ".instantiate"});

  const hf::Module listed = hf::compile(source, {.instantiate = {"generic<1>"}});
  CHECK(inside(listed.kernel("generic<1>")).code == inside(listed.kernel("uses")).code);
}

TEST_CASE("static variables count as globals; constants and the math library's tables do not") {
  const auto has_globals = [](const char* source) {
    return !inside(hf::compile(source).kernel("k")).code->writable_variables().empty();
  };
  CHECK(has_globals("__global__ void k(int* p) { static int calls; *p = ++calls; }"));
  CHECK(has_globals("static __device__ int calls; __global__ void k(int* p) { *p = ++calls; }"));
  CHECK_FALSE(has_globals(
      "__device__ const int t[] = {1, 2, 3}; __global__ void k(int* p) { *p = t[*p]; }"));
  CHECK_FALSE(has_globals("__global__ void k(double* p) { *p = sin(*p) + tanf(p[1]); }"));
}

TEST_CASE("the library's own kernels compile for old and new GPUs") {
  for (const auto which :
       {hf::detail::compile::Builtin::transfer_120, hf::detail::compile::Builtin::count_down}) {
    const hf::detail::code::Kernel& kernel = hf::detail::compile::builtin(which, 90);
    CHECK(kernel.code->summary().kernels.contains(kernel.symbol));
    for (const int gpu : {75, 120})
      CHECK(kernel.code->cubin(gpu, hf::detail::rewrite::Prologue::none));
  }
}
