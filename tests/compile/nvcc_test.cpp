#include "compile/toolchain/compiler.hpp"
#include "support/folder.hpp"
#include "support/plans.hpp"

namespace fs = std::filesystem;
using hf::CompileError;
using test::contains;
using test::refuses;

namespace {

constexpr auto nvcc = hf::Compiler::nvcc;

constexpr const char* program = R"(
  #include <vector>
  struct Pair { float a; int b; };
  __device__ Pair pairs[3];
  extern "C" __global__ void plain(float* out, const float* in) { int unused; *out = *in; }
  static __global__ void local(Pair pair) { pairs[0] = pair; }
  namespace { template <class T> __global__ void hidden(T* p) { *p = 1; } }
  int main() { std::vector<int> concept(1); local<<<1, 1>>>({}); })";

}  // namespace

TEST_CASE("nvcc takes a whole program, and its kernels are checked and optimised") {
  refuses<CompileError>([] { return hf::compile(program); }, {"Compiler::nvcc"});
  const hf::Module module = hf::compile(program, {.name = "whole.cu", .compiler = nvcc});
  CHECK(contains(module.log(), "whole.cu(5): warning"));
  CHECK(module.kernel("hidden<short>").name() == "hidden<short>");
  refuses([&] { return module.global<int>("pairs"); }, {"not of int"});
  hf::GraphBuilder g;
  const auto floats = g.device_buffer<float>(1);
  refuses([&] { g.kernel(module.kernel("local"), {}, 1); }, {"local(Pair)", "expected Pair"});
  refuses([&] { g.kernel(module.kernel("plain"), {}, g.device_buffer<int>(1), floats); },
          {"plain(float*, const float*)"});
  for (int i = 0; i < 2; ++i) g.kernel(module.kernel("plain"), {}, floats, floats);
  CHECK(contains(g.build().explain(), "2 nodes became 1 kernel"));

  // An anonymous kernel has the same symbol for every GPU.
  const auto& hidden = *hf::detail::Internals::inside(module.kernel("hidden<short>"));
  CHECK(summary_of(hidden, 80) != nullptr);

  const std::size_t runs = hf::detail::compile::compiler_runs();
  const hf::Module again = hf::compile(program, {.name = "whole.cu", .compiler = nvcc});
  CHECK(again.kernel("hidden<short>").name() == "hidden<short>");
  CHECK(again.log() == module.log());
  CHECK(hf::detail::compile::compiler_runs() == runs);
}

TEST_CASE("paths and macros reach nvcc as text, and it leaves no files behind") {
  const test::Folder folder;
  const std::string odd = "a $(touch ran) `b` 'c' \"d\"";
  fs::create_directories(folder.path() / "tmp");
  const test::Variable temporary("TMPDIR", folder.path() / "tmp");
  folder.write(odd + "/computed.h", "int broken = ;");
  const auto path = folder.write(
      odd + "/k $x.cu",
      "\xEF\xBB\xBF static_assert(sizeof(TEXT) == 12 && SUM(1, 2) == 3);\r\n#include HEADER\r\n");
  hf::CompileOptions options{
      .flags = {"-DTEXT=\"$(a), `b` c\"", "-D", "SUM(a,b)=a + b", "-DHEADER=<cstdio>"},
      .compiler = nvcc};
  CHECK_NOTHROW(std::ignore = hf::compile_file(path, options));
  options.flags.back() = "-DHEADER=\"computed.h\"";
  refuses<CompileError>([&] { return hf::compile_file(path, options); }, {odd + "/computed.h(1)"});
  for (const char* flag : {"-ccbin=$(id)", "-Xptxas=`id`", "-w;id", "-DA,B", "-DA=1\n#error"})
    refuses<CompileError>([&] { return hf::compile("", {.flags = {flag}, .compiler = nvcc}); },
                          {"cannot give nvcc the flag"});
  refuses<CompileError>(
      [&] { return hf::compile("", {.headers = {{"../up.h", ""}}, .compiler = nvcc}); },
      {"below its folder"});
  CHECK(fs::is_empty(folder.path() / "tmp"));
  std::error_code ignored;  // it works in /tmp, since this TMPDIR has a space
  for (const auto& entry : fs::directory_iterator("/tmp"))
    CHECK_FALSE(fs::exists(entry.path() / "holdfast_folder_0/computed.h", ignored));
}

TEST_CASE("a missing nvcc is named") {
  const test::Variable stated("CUDACXX", "/no such/nvcc");
  refuses<CompileError>([] { return hf::compile("", {.compiler = nvcc}); },
                        {"cannot find nvcc", "/no such/nvcc"});
}

TEST_CASE("the cache notices a change in a header that only nvcc can find") {
  const test::Folder folder;
  const test::Variable search("CPATH", folder.path());
  const auto compile = [] {
    return hf::compile("#include <mine.h>", {.flags = {"-std=c++17"}, .compiler = nvcc});
  };
  folder.write("mine.h", "__global__ void before() {}");
  CHECK(compile().kernel("before").name() == "before");
  folder.write("mine.h", "__global__ void after() {}");
  CHECK(compile().kernel("after").name() == "after");
}
