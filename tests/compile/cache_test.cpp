#include <sys/wait.h>
#include <unistd.h>

#include "compile/toolchain/compiler.hpp"
#include "support/folder.hpp"
#include "support/plans.hpp"

namespace fs = std::filesystem;

namespace {

struct Cache {
  [[nodiscard]] std::vector<fs::path> entries() const {
    std::vector<fs::path> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
      if (entry.is_regular_file()) files.push_back(entry);
    }
    return files;
  }
  test::Folder folder;
  test::Variable variable{"HOLDFAST_CACHE_DIR", folder.path()};
};

template <class Work>
bool runs_the_compiler(const Work& work) {
  const std::size_t before = hf::detail::compile::compiler_runs();
  work();
  return hf::detail::compile::compiler_runs() > before;
}

/// With an architecture, so that no test here starts CUDA, which does not survive a fork.
bool compiles(const std::string& source = "__global__ void k() {}",
              hf::CompileOptions options = {}) {
  if (options.architecture.empty()) options.architecture = "sm_90";
  return runs_the_compiler([&] { std::ignore = hf::compile(source, options).kernel("k"); });
}

}  // namespace

TEST_CASE("eight processes recover from an entry that was cut short") {
  const Cache cache;
  REQUIRE(compiles());
  for (const fs::path& entry : cache.entries()) fs::resize_file(entry, fs::file_size(entry) / 2);
  std::vector<pid_t> children(8);
  for (pid_t& child : children) {
    child = fork();
    if (child != 0) continue;
    try {
      compiles();
    } catch (...) {
      _exit(1);
    }
    _exit(0);
  }
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
  }
  CHECK_FALSE(compiles());
}

TEST_CASE("the key covers source, options, architecture and every header") {
  const Cache cache;
  const test::Folder headers;
  headers.write("outer.h", "#include \"inner.h\"");
  headers.write("inner.h", "using T = int;");
  const std::string source = "#include <outer.h>\n__global__ void k(T) {}";
  hf::CompileOptions options{.flags = {"-I", headers.path()}};
  CHECK(compiles(source, options));
  CHECK_FALSE(compiles(source, options));
  CHECK(compiles(source + "//", options));
  options.architecture = "sm_80";
  CHECK(compiles(source, options));
  options.flags.emplace_back("-DX");
  CHECK(compiles(source, options));
  headers.write("inner.h", "using T = int");
  CHECK_THROWS_AS(compiles(source, options), hf::CompileError);

  // The scanner cannot follow this, so it is never cached.
  headers.write("inner.h", "using T = int;");
  const std::string computed = "#define H <inner.h>\n#include H\n__global__ void k(T) {}";
  CHECK(compiles(computed, options));
  CHECK(compiles(computed, options));
}

TEST_CASE("a damaged entry, an unusable folder or a cache that is off costs only a compile") {
  const Cache cache;
  REQUIRE(compiles());
  for (const fs::path& entry : cache.entries()) {
    std::fstream(entry, std::ios::in | std::ios::out | std::ios::binary)
        .seekp(-20, std::ios::end)
        .put('\x5A');
  }
  CHECK(compiles());
  CHECK_FALSE(compiles());
  {
    const test::Variable off("HOLDFAST_CACHE_MB", "0");
    CHECK(compiles());
  }
  const test::Variable unusable("HOLDFAST_CACHE_DIR", cache.folder.write("file", "") / "below");
  CHECK(compiles());
  CHECK(compiles());
}

TEST_CASE("the cache is private, in the usual place, and names never reach its paths") {
  const test::Folder home;
  const test::Variable none("HOLDFAST_CACHE_DIR", "");
  const test::Variable usual("XDG_CACHE_HOME", home.path());
  const hf::CompileOptions options{.name = "../../\"evil\"\n#error"};
  REQUIRE(compiles("__global__ void k() {}", options));
  const fs::path folder = fs::directory_iterator(home.path() / "holdfast")->path();
  CHECK(fs::status(folder).permissions() == fs::perms::owner_all);
  for (const auto& entry : fs::recursive_directory_iterator(home.path())) {
    CHECK((entry.is_directory() || entry.path().parent_path() == folder));
  }
  CHECK_FALSE(compiles("__global__ void k() {}", options));
  fs::permissions(folder, fs::perms::all);
  CHECK(compiles("__global__ void k() {}", options));
}

TEST_CASE("the cache keeps to its size by dropping what was used longest ago") {
  const Cache cache;
  const test::Variable limit("HOLDFAST_CACHE_MB", "1");
  const auto source = [](char c) { return "__global__ void k() {} //" + std::string(300'000, c); };
  for (const char c : {'a', 'b', 'c', 'd', 'e'}) compiles(source(c));
  std::uintmax_t bytes = 0;
  for (const fs::path& entry : cache.entries()) bytes += fs::file_size(entry);
  CHECK(bytes <= 1U << 20U);
  CHECK_FALSE(compiles(source('e')));
  CHECK(compiles(source('a')));
}

TEST_CASE("a warm start runs no compiler, from the source to the optimised plan") {
  const Cache cache;
  const auto start = [] {
    const hf::Module module = hf::compile(R"(
      __global__ void overloaded(int) {}
      __global__ void overloaded(float) {}
      template <class T> __global__ void k(T* p) { *p = 1; })");
    hf::GraphBuilder g;
    const auto data = g.upload({1});
    g.kernel(module.kernel("k<int>"), {}, data);
    g.transform(data, "[](int x) { return x + 12345; }", data);
    test::optimized(g.build());
  };
  CHECK(runs_the_compiler(start));
  CHECK_FALSE(runs_the_compiler(start));
}

TEST_CASE("an edit is seen however the header is found") {
  const Cache cache;
  const test::Folder working;
  const test::Folder elsewhere;
  const fs::path before = fs::current_path();
  fs::current_path(working.path());
  const auto check_sees_edit = [&](const char* source, const hf::CompileOptions& options) {
    const auto compile = [&] {
      std::ignore = hf::compile_file(elsewhere.write("k.cu", source), options);
    };
    working.write("h.h", "");
    CHECK_NOTHROW(compile());
    working.write("h.h", "#error edited");
    CHECK_THROWS_AS(compile(), hf::CompileError);
  };
  check_sees_edit("#include \"h.h\"", {});
  check_sees_edit("%:include <h.h>", {.include_dirs = {working.path()}});
  check_sees_edit("#include <h.h>", {.flags = {" -I" + working.path().string()}});
  fs::current_path(before);
}

TEST_CASE("flags that change the numbers give other code, whichever is compiled first") {
  const Cache cache;
  const auto ptx = [](const std::string& flag) {
    const hf::Kernel kernel =
        hf::compile("__global__ void k(float* x) { x[0] = sqrtf(x[1]) / x[2]; }",
                    {.flags = {flag}, .architecture = "sm_90"})
            .kernel("k");
    return hf::detail::Internals::inside(kernel)->code->binary(90).ptx;
  };
  for (const auto& [flag, sign] :
       {std::pair{"--prec-div", "div.rn"}, {"--prec-sqrt", "sqrt.rn"}, {"--ftz", ".ftz"}}) {
    CHECK_FALSE(test::contains(ptx(flag + std::string("=false")), sign));
    CHECK(test::contains(ptx(flag + std::string("=true")), sign));
  }
}

TEST_CASE("the key covers options files, and headers that a macro or the Toolkit names") {
  const Cache cache;
  const test::Folder folder;
  const auto check_follows = [&](const std::string& file, const std::string& before_number,
                                 const std::string& head, hf::CompileOptions options) {
    CAPTURE(file);
    options.architecture = "sm_90";
    for (const std::size_t size : {3U, 5U}) {
      folder.write(file, before_number + std::to_string(size) + '\n');
      CHECK(hf::compile(head + "\n__device__ int table[N];", options).global<int>("table").size() ==
            size);
    }
  };
  const auto nvcc = hf::Compiler::nvcc;

  check_follows("options", "-DN=", "",
                {.flags = {"--options-file", folder.path() / "options"}, .compiler = nvcc});
  for (const hf::Compiler compiler : {hf::Compiler::nvrtc, nvcc}) {
    check_follows("named.h", "#define N ", "#define NAME <named.h>\n#include NAME",
                  {.include_dirs = {folder.path()}, .compiler = compiler});
  }
  const test::Variable config("NVCC_APPEND_FLAGS", "-DHEADER=<far.h>");
  const test::Variable search("CPATH", folder.path());
  check_follows("far.h", "#define N ", "#include HEADER", {.compiler = nvcc});
}

TEST_CASE("a failure of nvcc itself is not remembered") {
  const Cache cache;
  const hf::Module module = hf::compile("template <class T> __global__ void k(T* p) { *p = 1; }",
                                        {.architecture = "sm_90", .compiler = hf::Compiler::nvcc});
  {
    const test::Variable no_host_compiler("NVCC_CCBIN", "/nowhere");
    CHECK_THROWS_AS(std::ignore = module.kernel("k<int>"), hf::CompileError);
  }
  {
    const test::Variable no_tools("PATH", "/nowhere");
    CHECK_THROWS_AS(std::ignore = module.kernel("k<int>"), hf::CompileError);
  }
  CHECK(module.kernel("k<int>").name() == "k<int>");
}
