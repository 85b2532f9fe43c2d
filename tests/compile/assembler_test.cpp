// Rewritten code is assembled as the plain code was, or there is no rewrite.
#include "code/kernel.hpp"
#include "compile/link.hpp"
#include "compile/load.hpp"
#include "support/folder.hpp"
#include "support/test.hpp"
#include "support/toolkit.hpp"

using hf::detail::code::Binary;

namespace {

constexpr const char* source =
    "__global__ void k(float* x, float a) { x[threadIdx.x] = x[threadIdx.x] * a + 1; }";
const hf::CompileOptions by_nvcc{.architecture = "sm_90", .compiler = hf::Compiler::nvcc};

Binary binary_of(const hf::Module& module) {
  return hf::detail::Internals::inside(module.kernel("k"))->code->binary(90);
}

bool keeps_products_apart(const Binary& binary) {
  return std::ranges::any_of(binary.assembler_flags,
                             [](const std::string& flag) { return flag.ends_with("fmad=false"); });
}

}  // namespace

TEST_CASE("nvcc's flags count wherever they come from") {
  const test::Folder folder;
  CHECK(binary_of(hf::compile(source, by_nvcc)).obstacle.empty());
  CHECK_FALSE(keeps_products_apart(binary_of(hf::compile(source, by_nvcc))));
  const auto with = [&](const char* variable, const std::string& value) {
    const test::Variable set(variable, value);
    return binary_of(hf::compile(source, by_nvcc));
  };
  for (const std::string variable : {"NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS", "PTXAS_FLAGS"}) {
    CAPTURE(variable);
    CHECK(keeps_products_apart(with(variable.c_str(), "--fmad=false")));
  }
  CHECK_FALSE(with("NVCC_APPEND_FLAGS", "-G").obstacle.empty());
  CHECK_FALSE(with("PTXAS_FLAGS", "-O1").obstacle.empty());
  hf::CompileOptions from_file = by_nvcc;
  from_file.flags = {"--options-file", folder.write("options", "-Xptxas --fmad=false\r\n")};
  CHECK(keeps_products_apart(binary_of(hf::compile(source, from_file))));
}

TEST_CASE("a fatbin's PTX is assembled with the options that it was packed with") {
  const std::string ptx_only = "-fatbin -gencode arch=compute_80,code=compute_80";
  CHECK_FALSE(keeps_products_apart(binary_of(hf::load(test::nvcc(ptx_only, source)))));
  CHECK(keeps_products_apart(binary_of(hf::load(test::nvcc(ptx_only + " --fmad=false", source)))));
}

TEST_CASE("PTX is judged by the rules of its own version") {
  const auto with_version = [](const std::string& version) {
    return hf::load(".version " + version + R"(
      .target sm_70
      .address_size 64
      .visible .entry k() { .reg .pred %p; setp.eq.u32 %p, 0, 0; vote.all.pred %p, %p; ret; })");
  };
  CHECK_NOTHROW(with_version("6.3"));
  test::refuses<hf::CompileError>([&] { return with_version("6.4"); }, {"vote"});
}

#if CUDART_VERSION >= 12090
TEST_CASE("code for a family of GPUs links for a later member") {
  namespace compile = hf::detail::compile;
  const auto here = hf::detail::Where::current();
  const auto object = [&](const char* text) {
    return compile::load_unit(test::nvcc("-cubin -rdc=true -arch=sm_100f", text), "part", 103,
                              here);
  };
  const auto whole = compile::link_units(
      {object("__device__ int f(int); __global__ void k(int* p) { *p = f(*p); }"),
       object("__device__ int f(int x) { return 3 * x; }")},
      103, here);
  CHECK(whole.at(0).code->binary(103).cubin != nullptr);
}
#endif
