#include <random>

#include "analysis/summary.hpp"
#include "compile/includes.hpp"
#include "compile/names.hpp"
#include "compile/toolchain/cache.hpp"
#include "support/test.hpp"
#include "support/toolkit.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): in fuzz_parsers.cpp
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace compile = hf::detail::compile;
using Names = std::vector<std::string>;

namespace {

constexpr const char* ptx = R"(.version 8.8
.target sm_90
.extern .func (.param .b32 r) vprintf (.param .b64 a);
.global .align 4 .u32 unused;
.global .align 4 .u32 target;
.const .align 8 .u64 pointer[1] = {generic(target)};
.global .align 1 .b8 $str[2] = {37, 0};
.func (.param .b32 r) helper() { mov.u64 %rd1, $str; call vprintf; ret; }
.visible .entry loud(.param .u64 p) .maxntid 64, 1, 1 { // .entry fake() {
$L__BB0_1: { call helper; } @%p1 bra $L__BB0_1; }
.visible .entry quiet() {
  ld.const.u64 %rd1, [pointer]; ld.global.nc.u32 %r1, [%rd1];
  ld.global.L1::evict_last.nc.v2.f32 {%f1, %f2}, [%rd1]; bra $L__BB1_2; $L__BB1_2: ret; }
.entry plain(.param .u64 p) { ld.param.u64 %rd1, [p]; ld.global.nc.u32 %r1, [%rd1+4]; ret; }
)";

constexpr const char* includes = R"cuda(#include "a.h"
  # /* why */ include <b/c.h> // #include "no1.h"
/* #include "no2.h"
#include "no3.h" */ int n = 1'000; char q = '"';
#include\
  "d.h"
auto text = R"x(
#include "no4.h"
)x"; // continued \
#include "no5.h"
#include <e.h>
)cuda";

}  // namespace

TEST_CASE("includes are found outside comments and literals only") {
  const compile::Includes scanned = compile::scan_includes(includes);
  Names names;
  for (const compile::Include& include : scanned.found) names.push_back(include.name);
  CHECK(names == Names{"a.h", "b/c.h", "d.h", "e.h"});
  CHECK(scanned.complete);
  CHECK_FALSE(compile::scan_includes("#include NAME\n").complete);
  CHECK_FALSE(compile::scan_includes("#if __has_include(<x>)\n").complete);
}

TEST_CASE("lowered names give back what source code would write") {
  CHECK(compile::source_name("_ZN2ns5scaleIfEEvPT_") == "ns::scale<float>");
  CHECK(compile::source_name("_ZN12_GLOBAL__N_11kEv") == "k");
  CHECK(compile::source_name("plain") == "plain");
  CHECK(compile::probed_spellings("_Z12holdfast_tagIPFvPKfPFviiEEEvv") ==
        Names{"float const*", "void (*)(int, int)"});
}

TEST_CASE("the parsers keep their promises on mutated input") {
  std::mt19937 random(1);
  Names seeds{ptx, includes, compile::encode_entry("key", {"one", ""}),
              "ns::k<void (*)(int const*, Ly12E)>(a, b)",
              std::string("\xFF\xFEi\0=\xD8\0\xDE\r\0\n\0", 12)};
  for (const char* flags : {"-cubin", "-fatbin", "-fatbin --no-compress"})
    seeds.push_back(test::nvcc(flags, "__device__ int n; __global__ void k(int a) { n = a; }"));
  seeds.push_back(test::nvcc("-ptx",
                             "__global__ void k(float* p, char n) { for (int i = threadIdx.x; i < "
                             "n; i += 8) p[i] -= p[i / 2] * p[0]; }"));
  std::size_t understood = 0;
  const std::size_t rounds = test::setting("HOLDFAST_TEST_PARSES", 27'000);
  for (std::size_t round = 0; round < rounds; ++round) {
    std::string input = seeds[round % seeds.size()];
    if (input.size() > 2000 && round / seeds.size() % 10 != 0) continue;  // they take long
    for (auto edits = random() % 6; edits > 0 && !input.empty(); --edits) {
      const std::size_t at = random() % input.size();
      const auto kind = random() % 3;
      if (kind == 0) input[at] = static_cast<char>(random());
      if (kind == 1) input.erase(at, random() % 200);
      if (kind == 2) input.insert(at, input.substr(random() % input.size(), random() % 10));
    }
    // A broken promise ends the process.
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
    if (input != ptx &&
        hf::detail::analysis::summarise(hf::detail::ptx::read(input)).kernels.size() == 3)
      ++understood;
  }
  CHECK(54 * understood > rounds);  // so the mutations do get past the first error
}
