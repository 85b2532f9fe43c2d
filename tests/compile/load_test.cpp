#include "compile/load.hpp"

#include "support/folder.hpp"
#include "support/plans.hpp"
#include "support/toolkit.hpp"

using hf::CompileError;
using test::contains;
using test::refuses;

namespace {

constexpr const char* source = R"(
  struct Pair { float a; int b; };
  __device__ int total[3];
  extern "C" __global__ void bare(float* out, const float* in, float a) { *out = *in * a; }
  namespace ns { template <class T> __global__ void scale(T* out, const T* in, int) { *out = *in; } }
  template __global__ void ns::scale<double>(double*, const double*, int);
  __global__ void classes(Pair, const Pair*) {}
  __global__ void twice(int* p) { *p = ++total[0]; }
  __global__ void twice(float*) {}
  __global__ void __cluster_dims__(4) clustered() {})";

struct Pair {
  float a;
  int b;
};

const hf::detail::code::Kernel& inside(const hf::Kernel& kernel) {
  return *hf::detail::Internals::inside(kernel);
}

}  // namespace

TEST_CASE("loaded code has the types that its names and its parameters give") {
  for (const std::string form :
       {"-ptx", "-ptx -lineinfo", "-cubin", "-cubin -rdc=true", "-fatbin",
        "-fatbin -Xfatbin -compress-all", "-fatbin -gencode arch=compute_90,code=compute_90"}) {
    CAPTURE(form);
    const hf::Module module = hf::load(test::nvcc(form, source));
    CHECK(signature(inside(module.kernel("ns::scale<double>"))) ==
          "ns::scale<double>(double*, const double*, int)");
    hf::GraphBuilder g;
    const auto floats = g.device_buffer<float>(1);
    refuses([&] { g.kernel(module.kernel("ns::scale<double>"), {}, floats, floats, 1); },
            {"device buffer of double"});
    g.kernel(module.kernel("classes"), {}, Pair{}, g.device_buffer<Pair>(1));
    refuses([&] { g.kernel(module.kernel("classes"), {}, Pair{}, floats); },
            {"buffer of Pair", "state the types"});
    refuses([&] { g.kernel(module.kernel("classes"), {}, 1, floats); }, {"expected Pair"});
    refuses([&] { g.kernel(module.kernel<Pair, const Pair*>("classes"), {}, Pair{}, floats); },
            {"argument 2"});
    g.kernel(module.kernel("clustered"), hf::cover(5, 1));
    CHECK(contains(g.build().explain(), "grid 8, block 1"));

    refuses<CompileError>([&] { return module.kernel("bare"); }, {"3 parameters", "state them"});
    refuses<CompileError>([&] { return module.kernel<float*, float*>("bare"); },
                          {"it has 3 parameters"});
    refuses<CompileError>([&] { return module.kernel<float*, float*, double>("bare"); },
                          {"parameter 3", "4 bytes"});
    CHECK(inside(module.kernel<float*, const float*, float>("bare")).parameters[1].points_to_const);
    refuses<CompileError>([&] { return module.kernel("twice"); }, {"overloaded"});
    refuses<CompileError>([&] { return module.kernel<const int*>("twice"); },
                          {"it is int*", "it is float*"});
    CHECK(inside(module.kernel<int*>("twice")).symbol == "_Z5twicePi");
    refuses<CompileError>([&] { return module.kernel("ns::scale<int>"); },
                          {"has no kernel", "ns::scale<double>"});
    CHECK(module.global<int>("total").size() == 3);
    refuses([&] { return module.global<double>("total"); }, {"12 bytes"});
  }
}

TEST_CASE("PTX says more than sizes, and is optimised however it was saved") {
  std::string text = test::nvcc("-ptx", source);
  const test::Folder folder;
  hf::detail::core::replace_all(text, "\n", "\r\n");
  const hf::Module module = hf::load_file(folder.write("k 1.ptx", "\xEF\xBB\xBF" + text + '\0'));
  refuses<CompileError>([&] { return module.kernel<float*, float*, int>("bare"); },
                        {"floating-point"});
  refuses<CompileError>([&] { return module.kernel<const float*, float*, float>("bare"); },
                        {"stores through it"});
  const auto explanation = [](const hf::Module& loaded) {
    hf::GraphBuilder g;
    const auto x = g.device_buffer<float>(1);
    for (int i = 0; i < 2; ++i)
      g.kernel(loaded.kernel<float*, const float*, float>("bare"), {}, x, x, 2);
    return g.build().explain();
  };
  CHECK(contains(explanation(module), "2 nodes became 1 kernel"));
  const std::string fatbin = test::nvcc("-fatbin", source);
  CHECK(contains(explanation(hf::load(std::as_bytes(std::span(fatbin)))),
                 "no chain of kernels that can be rewritten"));
}

TEST_CASE("what is not whole code is refused as what it is") {
  const auto refused = [](std::string_view bytes, std::string_view cause) {
    refuses<CompileError>([&] { return hf::load(bytes); }, {cause});
  };
  refused("", "empty");
  refused(source, "CUDA source");
  refused("\x89PNG\r\n\x1A\n", "not PTX, a cubin or a fatbin");
  refused(std::string((64U << 20U) + 1, ' '), "limit of 64 MiB");
  refused(test::nvcc("-c", "int x;"), "for the host");
  refused(".version 8.0\n.target sm_90\n.address_size 64\n.entry k() { mov.u32 %nowhere, 1; }",
          "in \"mov.u32 %nowhere, 1;");
  refuses<CompileError>([] { return hf::load_file("absent.ptx"); }, {"absent.ptx", "no such file"});
  for (const char* form : {"-cubin", "-fatbin"}) {
    const std::string whole = test::nvcc(form, source);
    for (std::size_t size = 4; size < whole.size(); size += 97)
      refused(whole.substr(0, size), "cut short");
  }
  const std::string text = test::nvcc("-ptx", source);
  for (const char* place : {".version", ".target", ".global", "bare_param_1", "ld.param", "ret;"})
    refused(text.substr(0, text.find(place)), "cut short");
}

TEST_CASE("code for another GPU can be looked at, and names both GPUs when it is run") {
  for (const char* form : {"-ptx -arch=sm_100", "-cubin -arch=sm_100", "-fatbin -arch=sm_100"}) {
    const hf::Kernel kernel = hf::load(test::nvcc(form, source)).kernel<int*>("twice");
    refuses([&] { return inside(kernel).code->cubin(90, {}); },
            {"this GPU, which is sm_90", "sm_100"});
    CHECK(inside(kernel).code->cubin(100, {}));
  }
  using hf::detail::compile::Target;
  const std::array targets{Target{80}, Target{86}, Target{80, "", true}, Target{90, "a"},
                           Target{100, "f", true}};
  Ints chosen;
  for (const int gpu : {75, 80, 89, 90, 103, 120})
    chosen.push_back(static_cast<int>(best_for(targets, gpu).value_or(9)));
  CHECK(chosen == Ints{9, 0, 1, 3, 4, 2});
}

TEST_CASE("linking names what nobody defines") {
  const hf::CompileOptions options{.name = "user.cu", .flags = {"-rdc=true"}};
  const hf::Module user = hf::compile(
      "__device__ int elsewhere(int); __global__ void k(int* p) { *p = elsewhere(1); }", options);
  refuses<CompileError>([&] { return hf::link({user, hf::compile("", options)}); },
                        {"user.cu uses \"elsewhere(int)\""});
  refuses<CompileError>([&] { return hf::link({user, hf::compile("")}); },
                        {"source.cu", "-rdc=true"});
  refuses<CompileError>([&] { return hf::link({}); }, {"nothing to link"});
  for (const auto& [used, defined] :
       {std::pair{"extern __device__ float v[100]; __global__ void k(float* p) { *p = v[99]; }",
                  "__device__ float v[2];"},
        {R"(extern "C" __device__ float v(float); __global__ void k(float* p) { *p = v(1); })",
         R"(extern "C" __device__ double v(double x) { return x; })"}}) {
    const std::vector modules{hf::compile(used, options), hf::compile(defined, options)};
    refuses<CompileError>([&] { return hf::link(modules); }, {"disagree on \"v\""});
  }
  const char* const definition =
      "__device__ int base; __device__ int elsewhere(int x) { return x + base; }";
  for (const hf::Module& library :
       {hf::compile(definition, options), hf::load(test::nvcc("-ptx -rdc=true", definition)),
        hf::load(test::nvcc("-cubin -rdc=true", definition))}) {
    const hf::Module whole = hf::link({user, library});
    CHECK(inside(whole.kernel("k")).code->summary().undefined.empty());
    CHECK(whole.global<int>("base").size() == 1);
    refuses<CompileError>([&] { return hf::link({user, library, library}); },
                          {"cannot link", "defined in both"});
  }
  const hf::Module launcher = hf::compile(
      "__global__ void child() {} __global__ void parent() { child<<<1, 1>>>(); }", options);
  CHECK(inside(launcher.kernel("parent")).code->cubin(90, {}));
}

TEST_CASE("a loaded template is named as in its source") {
  const hf::Module module = hf::load(test::nvcc("-cubin", R"(
    template <class T, unsigned N> __global__ void sum2ul(T*) {}
    template __global__ void sum2ul<unsigned, 256>(unsigned*);)"));
  CHECK(inside(module.kernel("::sum2ul<unsigned,256>")).parameters.size() == 1);
  refuses<CompileError>([&] { return module.kernel("sum2<unsigned, 256>"); }, {"has no kernel"});
}
