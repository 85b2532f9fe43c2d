// Arguments that have the right size, and would be read as other numbers.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <array>
#include <bit>

#include "support/test.hpp"
#include "support/toolkit.hpp"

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

/// The error for a buffer of `T`, or nothing.
template <class T>
std::string error_for(const std::string& kernel) {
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

TEST_CASE("a class of the right size and the wrong numbers is refused, and both are named") {
  const auto names = [](const std::string& text, const char* first, const char* second) {
    INFO(text);
    CHECK((text.starts_with("misread_test.cpp:") && contains(text, ".as<") &&
           contains(text, first) && contains(text, second)));
  };
  names(error_for<__nv_bfloat16>("halves"), "reads __half", "given __nv_bfloat16");
  names(error_for<Two<__nv_bfloat16>>("half_pairs"), "reads __half2", "{bfloat16, bfloat16}");
  names(error_for<__nv_fp8_e5m2>("e4m3"), "reads __nv_fp8_e4m3", "given __nv_fp8_e5m2");
  names(error_for<int4>("float4s"), "reads float4", "given int4");
  names(error_for<Swapped>("items"), "Item {float, int}", "Swapped {int, float}");
  names(error_for<Both<Swapped>>("nested"), "{float, int, float, int, double}",
        "{int, float, int, float, double}");
}

TEST_CASE("one struct under two names, and a class that cannot be looked into, are taken") {
  CHECK(error_for<__half>("halves").empty());
  CHECK(error_for<Two<__half>>("half_pairs").empty());
  CHECK(error_for<float4>("float4s").empty());
  CHECK(error_for<Entry>("items").empty());
  CHECK(error_for<Both<Entry>>("nested").empty());
  CHECK(error_for<Entry>("closed").empty());
}

TEST_CASE("a pun that is spelled out is taken") {
  Builder g;
  refuses([&] { g.kernel(takes("item"), {}, Swapped{}); }, {"{int, float}", "std::bit_cast<Item>"});
  g.kernel(takes("item"), {}, std::bit_cast<Entry>(Swapped{}));
  g.kernel(takes("halves"), {}, g.device_buffer<__nv_bfloat16>(1).as<__half>());
  CHECK(contains(g.build().explain(), "Graph of 2 nodes"));
}

TEST_CASE("a module's variable is not taken as a class with other fields") {
  const hf::Module module = hf::compile("struct S { float a; int b; }; __device__ S table[2];");
  CHECK(module.global<Entry>("table").size() == 2);
  refuses([&] { return module.global<Swapped>("table"); },
          {"{float, int}", "{int, float}", ".as<"});
}

TEST_CASE("a loaded kernel's pointer to a class takes only that class") {
  const hf::Module module = hf::load(test::nvcc("-ptx", R"(
    #include <cuda_fp16.h>
    struct Entry { float mass; int id; };
    __global__ void halves(__half*) {}
    __global__ void quads(const float4*) {}
    __global__ void entries(Entry*) {}
    __global__ void anything(void*) {})"));
  Builder g;
  const auto add = [&]<class T>(const char* name, T /*element*/) {
    g.kernel(module.kernel(name), {}, g.device_buffer<T>(4));
  };
  add("halves", __half{});
  add("quads", float4{});
  add("entries", Entry{});
  add("anything", Swapped{});
  refuses([&] { add("halves", short{}); }, {"__half"});
  refuses([&] { add("halves", __nv_bfloat16{}); }, {"__half", "__nv_bfloat16"});
  refuses([&] { add("quads", int4{}); }, {"float4", "int4"});
  refuses([&] { add("entries", Swapped{}); }, {"Entry", "state the types"});
}

TEST_CASE("an array parameter takes a buffer of its elements or of its rows") {
  // NOLINTBEGIN(modernize-avoid-c-arrays)
  const std::string source = "__global__ void k(float m[4][8]) { m[3][7] = 1; }";
  const hf::Module loaded = hf::load(test::nvcc("-ptx", source));
  for (const hf::Kernel& kernel :
       {hf::compile(source).kernel("k"), loaded.kernel("k"), loaded.kernel<float(*)[8]>("k")}) {
    Builder g;
    g.kernel(kernel, {}, g.device_buffer<float>(32));
    g.kernel(kernel, {}, g.device_buffer<float[8]>(4));
    CHECK(g.build().check().empty());
    refuses([&] { g.kernel(kernel, {}, g.device_buffer<int>(32)); }, {"float[8]"});
    refuses([&] { g.kernel(kernel, {}, g.device_buffer<float[4]>(8)); }, {"float[8]"});
  }
  // NOLINTEND(modernize-avoid-c-arrays)
}

TEST_CASE("an -arch flag that does not choose the code gets a line in explain") {
  for (const char* flag : {"-arch=sm_87", "--gpu-architecture=sm_87"}) {
    Builder g;
    g.kernel(hf::compile("__global__ void k() {}", {.flags = {flag}}).kernel("k"), {});
    CHECK(contains(g.build().explain(), "-arch=sm_87 does not choose the code"));
  }
}

TEST_CASE("a transform's lambda must be able to hold each argument") {
  Builder g;
  const auto out = g.device_buffer<float>(300);
  const auto taking = [&](const std::string& type, const auto& argument) {
    g.transform(out, "[](" + type + " x) { return float(x); }", argument);
  };
  const auto doubles = g.device_buffer<double>(300);
  const auto shorts = g.device_buffer<short>(300);
  for (const char* type : {"int", "const int&", "__half", "bool"})
    refuses([&] { taking(type, out); }, {"argument 1", "cast it in the lambda"});
  refuses([&] { taking("float", doubles); }, {"takes float", "double"});
  refuses([&] { taking("unsigned", shorts); }, {"takes unsigned"});
  refuses([&] { taking("int", 0.5); }, {"takes int"});
  refuses([&] { taking("unsigned char", 256); }, {"256"});
  refuses([&] { taking("unsigned char", hf::element_index); }, {"element_index"});
  refuses([&] { g.transform(out, "[](auto a, int b) { return a + b; }", doubles, out); },
          {"argument 2"});

  for (const char* type : {"float", "double", "auto", "const auto&"}) taking(type, out);
  for (const char* type : {"int", "float"}) taking(type, shorts);
  taking("float", 0.1);
  taking("unsigned char", 255);
  taking("int", hf::element_index);
  CHECK(contains(g.build().explain(), "Graph of 9 nodes"));
}

TEST_CASE("a template is not compiled as a copy that would hold other function pointers") {
  const char* const source = R"(
    using Step = float (*)(float);
    __device__ __noinline__ float halve(float x) { return x / 2; }
    __global__ void choose(Step* step) { *step = halve; }
    template <class T> __global__ void apply(T* x, const Step* step) { *x = (*step)(*x); }
    template <class T> __global__ void clear(T* x) { *x = 0; })";
  const hf::Module module = hf::compile(source);
  refuses<hf::Error>([&] { return module.kernel("apply<float>"); }, {"instantiate"});
  CHECK_NOTHROW(std::ignore = module.kernel("clear<float>"));
  CHECK_NOTHROW(std::ignore =
                    hf::compile(source, {.instantiate = {"apply<float>"}}).kernel("apply<float>"));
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
