#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <array>

#include "support/folder.hpp"
#include "support/gpu.hpp"

using Builder = hf::GraphBuilder;
using test::contains;
using test::refuses;

namespace {

hf::Kernel takes(const std::string& name) {
  static const hf::Module module = hf::compile(R"(
    #include <cuda_bf16.h>
    #include <cuda_fp16.h>
    #include <cuda_fp8.h>
    struct Item { float weight; int key; };
    struct Nested { Item items[2]; double total; };
    class Closed { int a; float b; };
    __global__ void halves(__half*) {}
    __global__ void half_pairs(const __half2*) {}
    __global__ void e4m3(__nv_fp8_e4m3*) {}
    __global__ void float4s(float4*) {}
    __global__ void items(Item*) {}
    __global__ void item(Item) {}
    __global__ void nested(Nested*) {}
    __global__ void closed(Closed*) {}
  )");
  return module.kernel(name);
}

struct Entry {
  float mass;
  int id;
};
struct Swapped {
  int id;
  float mass;
};
template <class T>
struct alignas(2 * sizeof(T)) Two {
  T x, y;
};
template <class T>
struct Both {
  std::array<T, 2> entries;
  double sum;
};

/// The warning for a buffer of `T`, or nothing.
template <class T>
std::string doubt_about(const std::string& kernel) {
  const test::Variable strict("HOLDFAST_WARNINGS", "error");
  Builder g;
  const hf::Kernel function = takes(kernel);
  try {
    g.kernel(function, {}, g.device_buffer<T>(1));
  } catch (const hf::GraphError& error) {
    return error.what();
  }
  return "";
}

}  // namespace

TEST_CASE("a class of the right size and the wrong numbers gets a warning that names both") {
  const auto names = [](const std::string& text, const char* first, const char* second) {
    INFO(text);
    CHECK((text.starts_with("warnings_test.cpp:") && contains(text, first) &&
           contains(text, second)));
  };
  names(doubt_about<__nv_bfloat16>("halves"), "reads __half", "given __nv_bfloat16");
  names(doubt_about<Two<__nv_bfloat16>>("half_pairs"), "reads __half2", "{bfloat16, bfloat16}");
  names(doubt_about<__nv_fp8_e5m2>("e4m3"), "reads __nv_fp8_e4m3", "given __nv_fp8_e5m2");
  names(doubt_about<int4>("float4s"), "reads float4", "given int4");
  names(doubt_about<Swapped>("items"), "Item {float, int}", "Swapped {int, float}");
  names(doubt_about<Both<Swapped>>("nested"), "{float, int, float, int, double}",
        "{int, float, int, float, double}");
}

TEST_CASE("one struct under two names, and a class that cannot be looked into, get none") {
  CHECK(doubt_about<__half>("halves").empty());
  CHECK(doubt_about<Two<__half>>("half_pairs").empty());
  CHECK(doubt_about<float4>("float4s").empty());
  CHECK(doubt_about<Entry>("items").empty());
  CHECK(doubt_about<Both<Entry>>("nested").empty());
  CHECK(doubt_about<Entry>("closed").empty());
}

TEST_CASE("a warning is printed once, stops nothing, and is listed by explain") {
  Builder g;
  const hf::Kernel kernel = takes("item");
  const auto pun = [&](int times) {
    for (int i = 0; i < times; ++i) g.kernel(kernel, {}, Swapped{});
  };
  {
    const test::Variable quiet("HOLDFAST_WARNINGS", "off");
    CHECK(test::output_of([&] { pun(1); }, stderr).empty());
  }
  const std::string printed = test::output_of([&] { pun(3); }, stderr);
  CHECK(printed.starts_with("holdfast: warning: warnings_test.cpp:"));
  CHECK(std::ranges::count(printed, '\n') == 1);
  const std::string explained = g.build().explain();
  CHECK(contains(explained, "Graph of 4 nodes"));
  CHECK(contains(explained, "Warning: " + printed.substr(printed.find("warnings_test"))));
}

TEST_CASE("a module's variable and an -arch flag get warnings too") {
  const test::Variable strict("HOLDFAST_WARNINGS", "error");
  const hf::Module module = hf::compile("struct S { float a; int b; }; __device__ S table[2];");
  CHECK(module.global<Entry>("table").size() == 2);
  refuses([&] { return module.global<Swapped>("table"); }, {"{float, int}", "{int, float}"});
  for (const char* flag : {"-arch=sm_87", "--gpu-architecture=sm_87"}) {
    refuses([&] { return hf::compile("", {.flags = {flag}}); },
            {"-arch=sm_87", "the GPU that they run on"});
    refuses([&] { return hf::compile("", {.flags = {flag}, .architecture = "sm_90"}); },
            {"-arch=sm_87", ".architecture"});
  }
}

TEST_CASE("a transform refuses long double, which device code does not have") {
  Builder g;
  const auto wide = g.device_buffer<long double>(2);
  const auto narrow = g.device_buffer<double>(2);
  constexpr const char* same = "[](auto x) { return x; }";
  refuses([&] { g.transform(wide, same, narrow); }, {"long double"});
  refuses([&] { g.transform(narrow, same, wide); }, {"long double"});
  refuses([&] { g.transform(narrow, same, 1.0L); }, {"long double"});
}
